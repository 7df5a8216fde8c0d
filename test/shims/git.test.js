// git behind its wrapper, through a real proxy, with `git http-backend` as the site.
import { execFileSync, spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { certificateFile } from '../support/certificate.js';
import { run, serve } from '../support/commands.js';
import { folder, save } from '../support/files.js';
import { startSite } from '../support/site.js';
import { behind, needs, withCredentials } from './support.js';

const NEWS = 'https://news.site.test';
const root = folder();
const IDENTITY = {
  ...{ GIT_AUTHOR_NAME: 'a', GIT_AUTHOR_EMAIL: 'a@site.test', GIT_TERMINAL_PROMPT: '0' },
  ...{ GIT_COMMITTER_NAME: 'a', GIT_COMMITTER_EMAIL: 'a@site.test', GIT_CONFIG_NOSYSTEM: '1' },
};

async function backend(request, response) {
  const { pathname, search } = new URL(request.url, NEWS);
  const input = Buffer.concat(await request.toArray());
  if (request.url.includes('receive-pack') && request.headers.authorization !== `Basic ${btoa('u:token')}`)
    return response.writeHead(401, { 'www-authenticate': 'Basic realm="git"' }).end();
  const env = {
    ...{ PATH: process.env.PATH, GIT_PROJECT_ROOT: root, GIT_HTTP_EXPORT_ALL: '1', REMOTE_USER: 'u' },
    ...{ REQUEST_METHOD: request.method, PATH_INFO: pathname, QUERY_STRING: search.slice(1) },
    CONTENT_TYPE: request.headers['content-type'] ?? '',
  };
  const { stdout } = spawnSync('git', ['http-backend'], { env, input });
  const type = /^Content-Type: (.*)/m.exec(stdout)[1];
  response.writeHead(200, { 'content-type': type }).end(stdout.subarray(stdout.indexOf('\r\n\r\n') + 4));
}

const REFS = 'info/refs?service=git-upload-pack';
const TARGETS = [REFS, 'git-upload-pack', 'info/refs?service=git-receive-pack', 'git-receive-pack'];
const pages = Object.fromEntries(TARGETS.map((target) => [`/r.git/${target}`, backend]));
const to = (url) => ({ status: 301, headers: { location: `${url}/${REFS}` } });

t.test('git', needs('git'), async (t) => {
  const start = 'git init -qb main a; git -C a commit -qm one --allow-empty; git clone -q --bare a r.git';
  execFileSync('sh', ['-ec', start], { cwd: root, env: { PATH: process.env.PATH, ...IDENTITY } });
  const trap = await startSite(t);
  const odd = await startSite(t, pages, { tls: true });
  const site = await startSite(
    t,
    {
      ...pages,
      '/robots.txt': 'User-agent: *\nDisallow: /private\n',
      [`/old.git/${REFS}`]: to(`${NEWS}/r.git`),
      [`/trap.git/${REFS}`]: to(`https://${trap.address}/r.git`),
    },
    { tls: true },
  );
  const proxy = await serve(t, {
    agents: { me: { password: 'secret' } },
    network: { connectTo: { 'news.site.test:443': site.address } },
  });
  const shell = (script, direct) => {
    const own = { PATH: process.env.PATH, HOME: folder(), GIT_SSL_CAINFO: certificateFile, ...IDENTITY };
    const env = behind(withCredentials(proxy.url, 'me:secret'), direct, own);
    return run('sh', ['-ec', script], { cwd: folder(), env });
  };

  t.test('clone, submodules and push, with the URL and the credentials that the user gave', async (t) => {
    const store = save('credentials', 'https://u:token@news.site.test\n');
    const { status, stdout, stderr } = await shell(`git clone -q ${NEWS}/r.git; cd r
      git submodule -q add ${odd.url}/r.git inner; git commit -qm two
      git -c credential.${NEWS}.helper='store --file ${store}' push origin HEAD:two
      git remote get-url origin`);
    t.strictSame([status, stdout], [0, `${NEWS}/r.git\n`], 'ends well', { stderr });
    t.match(stderr, `To ${NEWS}/r.git`);
    t.equal(readFileSync(store, 'utf8'), 'https://u:token@news.site.test\n');
    t.match(readFileSync(join(root, 'r.git/refs/heads/two'), 'utf8'), /^\w{40}/);
    t.notMatch(JSON.stringify(proxy.records()), 'proxy-auth-required');
    t.match(await shell(`git clone -q ${NEWS}/r.git; git -C r push origin HEAD:three`), {
      status: 128,
      stderr: `could not read Username for '${NEWS}'`,
    });
  });

  t.test("the user's settings for the https URL hold", async (t) => {
    const flags = `-c url.${NEWS}/.insteadOf=news: -c "http.${NEWS}/.extraHeader=X-Own: it's"`;
    const elsewhere = '-c http.https://other.test.extraHeader=X-Other:1';
    t.match((await shell(`git ${flags} ${elsewhere} ls-remote news:old.git`)).stdout, 'refs/heads/main');
    const { headers } = site.last(`/old.git/${REFS}`);
    t.strictSame([headers['x-own'], headers['x-other']], ["it's", undefined]);
  });

  t.test('Secure cookies in a cookie file are sent and saved', async (t) => {
    const jar = save('cookies', 'news.site.test\tFALSE\t/\tTRUE\t0\to\ttoken\n');
    await shell(`git -c http.cookieFile=${jar} -c http.saveCookies=true ls-remote ${NEWS}/old.git`);
    t.equal(site.last(`/old.git/${REFS}`).headers.cookie, 'o=token');
    t.match(readFileSync(jar, 'utf8'), /libcurl.*\tTRUE\t0\to\ttoken\n/s);
  });

  t.test('a refusal shows its reason', async (t) => {
    t.match(await shell(`git ls-remote ${NEWS}/private.git`), { status: 128, stderr: /remote: .*robots/ });
  });

  t.test('NO_PROXY keeps TLS from end to end', async (t) => {
    t.match((await shell(`git ls-remote ${odd.url}/r.git`, '127.0.0.0/8')).stdout, 'refs/heads/main');
    t.equal(odd.last(`/r.git/${REFS}`).headers.via, undefined);
  });

  t.test('an https URL never travels in the clear', async (t) => {
    const url = `https://${trap.address}/r.git`;
    const attempts = `set +e; git ls-remote ${url}; git -c http.proxy= ls-remote ${url}
      git -c http.proxy=${trap.url} ls-remote ${NEWS}/r.git
      git ls-remote ${NEWS}/trap.git; git ls-remote http://news.site.test/trap.git`;
    for (const direct of ['', '127.0.0.1']) await shell(attempts, direct);
    t.strictSame(trap.targets(), []);
    t.ok(site.last(`/trap.git/${REFS}`));
  });
});
