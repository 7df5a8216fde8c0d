// curl and wget behind their wrappers, through a real proxy.
import { readFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import t from 'tap';
import { certificateFile } from '../support/certificate.js';
import { run, serve } from '../support/commands.js';
import { folder, save } from '../support/files.js';
import { startSite } from '../support/site.js';
import { behind, needs, shims, withCredentials } from './support.js';

const NEWS = 'https://news.site.test';
const to = (location) => ({ status: 302, headers: { location } });

const plain = await startSite(t, { '/p': 'plain' });
// Any request that this one can read has travelled in the clear.
const trap = await startSite(t);
const TRAP = `https://${trap.address}/a`;
const odd = await startSite(t, { '/o': 'odd', '/out': to('http://news.site.test/to-trap') }, { tls: true });
const site = await startSite(
  t,
  {
    '/robots.txt': 'User-agent: *\nDisallow: /private/\n',
    '/moved': to(`${NEWS}/landed`),
    '/to-plain': to(`${plain.url}/p`),
    '/to-trap': to(TRAP),
    '/list': `${plain.url}/p\n`,
    '/tree/': { headers: { 'content-type': 'text/html' }, body: '<a href="leaf">leaf</a>' },
  },
  { tls: true },
);
const proxy = await serve(t, {
  identity: { url: 'https://bots.site.test' },
  agents: { me: { password: "p@ss'" } },
  network: { connectTo: { 'news.site.test:443': site.address } },
});
const proxyUrl = withCredentials(proxy.url, "me:p%40ss'");

function shell(script, { url = proxyUrl, direct = '', env, ...options } = {}) {
  const own = { PATH: process.env.PATH, HOME: folder(), CURL_CA_BUNDLE: certificateFile, ...env };
  return run('sh', ['-c', script], { cwd: folder(), ...options, env: behind(url, direct, own) });
}

async function prints(t, script, expected, options) {
  const { stdout, stderr } = await shell(script, options);
  t.equal(stdout, expected, script, { stderr });
}

t.jobs = 3;

t.test('curl: every way to give a URL', needs('curl'), async (t) => {
  for (const [args, expected] of [
    [`${NEWS}/a`, 'hello'],
    [`--url HTTPS://u:p@News.Site.Test:443?a --next -s ${odd.url}/o`, 'helloodd'],
    [`-L ${NEWS}/moved ${NEWS}/to-plain`, 'helloplain'],
    [`-- '${NEWS}/[1-2]' 'https://{news}.site.test/a'`, 'hellohellohello'],
    [`--proto =https --tlsv1.2 -L ${NEWS}/moved`, 'hello'],
    [`--proto =https ${plain.url}/p; echo $?`, '1\n'],
    [`--proto-default https ${odd.address}/o`, 'odd'],
    [`-o 1 ${plain.url}/p -o 2 ${odd.url}/o -O ${NEWS}/3; cat 2 1 3`, 'oddplainhello'],
    [`-K - <<'END'\n# a note\nurl = "${odd.url}/o"\r\n--write-out "\\t\\"\\\\."\nEND`, 'odd\t"\\.'],
    [`-f ${NEWS}/private/a; echo $?`, '22\n'],
    [`${NEWS}/a -d; echo $?`, '2\n'],
    [`-K missing ${NEWS}/a; echo $?`, '26\n'],
    [`file://${save('a', 'local')} ${NEWS}/a`, 'localhello'],
  ]) {
    await prints(t, `curl -sS ${args}`, expected);
  }
  t.ok(site.last('/a').headers.signature);
  t.match((await shell(`curl -s ${NEWS}/private/a`)).stdout, '"robots-disallow"');
});

t.test('curl: only URLs are respelled', needs('curl'), async (t) => {
  const data = `${NEWS}/'"$(x)\\\n é`;
  const env = { DATA: data };
  await shell(`curl -sd "$DATA" -e${NEWS}/from -H 'Origin: ${NEWS}' '${NEWS}/one?u=${NEWS}'`, { env });
  t.match(site.last(`/one?u=${NEWS}`), { headers: { referer: `${NEWS}/from`, origin: NEWS } });
  t.equal(String(site.last(`/one?u=${NEWS}`).body), data);

  const CURL_HOME = dirname(save('.curlrc', `no-such-option\nheader = "X-From: ${NEWS}"\n`));
  await shell(`curl --data-raw "$DATA" ${NEWS}/two`, { env: { ...env, CURL_HOME } });
  t.strictSame([String(site.last('/two').body), site.last('/two').headers['x-from']], [data, NEWS]);

  await shell(`curl --data-binary @- ${NEWS}/three`, { input: data });
  t.equal(String(site.last('/three').body), data);
});

t.test('curl: credentials follow a redirect on the same site', needs('curl'), async (t) => {
  site.pages['/renamed'] = to(`${NEWS}/with-token`);
  await shell(`curl -sL -H 'Authorization: Bearer k' ${NEWS}/renamed`);
  t.equal(site.last('/with-token').headers.authorization, 'Bearer k');
});

t.test('wget', needs('wget'), async (t) => {
  for (const [args, expected, input] of [
    [`-qO- ${NEWS}/moved ${NEWS}/to-plain`, 'helloplain'],
    [`-q ${NEWS}/file ${odd.url}/o; cat file o`, 'helloodd'],
    [`-qO all ${plain.url}/p ${odd.url}/o ${NEWS}/private/a; echo $?; cat all`, '8\nplainodd'],
    ['-qO- -i -', 'helloodd', `${NEWS}/a\r\n\n${odd.url}/o\n`],
    [`-qi ${NEWS}/list; cat p`, 'plain'],
    [`-qr ${NEWS}/tree/; cat news.site.test/tree/leaf`, 'hello'],
    [`--config ${save('rc', 'quiet = on\noutput_document = -')} ${NEWS}/a`, 'hello'],
    [`-q ${NEWS}/a -O || echo failed`, 'failed\n'],
    [`-qO- --post-d ${NEWS}/data --referer=${NEWS}/from -U ${NEWS} ${NEWS}/posted`, 'hello'],
  ]) {
    await prints(t, `wget ${args}`, expected, { input });
  }
  t.equal(String(site.last('/posted').body), `${NEWS}/data`);
  t.match(site.last('/posted').headers, { referer: `${NEWS}/from`, signature: /./ });
});

t.test('wget: each option that its help gives a value is known to take one', needs('wget'), async (t) => {
  const { stdout } = await run('wget', ['--help'], { env: { LC_ALL: 'C' } });
  const listed = /VALUED = (.*?)VALUED_LETTERS/s.exec(readFileSync(join(shims, 'shell/wget.awk'), 'utf8'))[1];
  const valued = [...stdout.matchAll(/^ +(?:-\w+, +)?--([\w-]+)=/gm)].map(([, name]) => name);
  t.strictSame(
    valued.filter((name) => !listed.split(/[\s"]+/).includes(name)),
    ['report-speed', 'restrict-file-names', 'backups'],
    'but for those whose value is optional',
  );
});

const OPTIONS = { skip: needs('curl').skip || needs('wget').skip };
const WGET = `wget -t1 -qO- --ca-certificate ${certificateFile}`;

t.test('NO_PROXY keeps TLS from end to end, beside URLs that take the proxy', OPTIONS, async (t) => {
  for (const tool of ['curl -s', WGET]) {
    await prints(t, `${tool} ${odd.url}/direct ${NEWS}/a`, 'hellohello', { direct: odd.address });
    t.equal(odd.last('/direct').headers.via, undefined);
  }
});

t.test('an https URL never travels in the clear', OPTIONS, async (t) => {
  const HOME = dirname(save('.curlrc', `noproxy = *\nproxy = ${trap.url}\npreproxy = ${trap.address}`));
  const WGETRC = save('rc', `use_proxy = off\nno_proxy = 127.0.0.1\nhttp_proxy = ${trap.url}`);
  const attempts = [
    `curl ${TRAP}`,
    `curl --noproxy '*' ${TRAP}; curl -x '' ${TRAP}; curl -sx${trap.url} ${NEWS}/a`,
    `HOME=${HOME} curl ${TRAP} ${NEWS}/a; curl -K ${HOME}/.curlrc ${TRAP}`,
    `curl -L ${NEWS}/to-trap http://news.site.test/to-trap; curl -L ${odd.url}/out`,
    `${WGET} ${TRAP}; ${WGET} --no-proxy ${TRAP}; ${WGET} -e http_proxy=${trap.url} ${NEWS}/a`,
    `WGETRC=${WGETRC} ${WGET} ${TRAP} ${NEWS}/a`,
    `${WGET} ${NEWS}/to-trap; ${WGET} ${odd.url}/out`,
  ];
  for (const direct of ['', '127.0.0.1']) await shell(attempts.join('\n'), { direct });
  t.strictSame(trap.targets(), []);
  t.ok(odd.last('/out') && site.last('/to-trap'));
});

t.test('a proxy that is not a goodguest gets no respelled URL', OPTIONS, async (t) => {
  const other = await startSite(t);
  for (const tool of ['curl -s', WGET, 'git ls-remote'])
    t.match((await shell(`${tool} ${NEWS}/a`, { url: other.url })).stderr, /no goodguest proxy answers/);
  t.strictSame(
    other.requests.filter(({ method }) => method !== 'OPTIONS'),
    [],
  );
  t.notOk(
    proxy.records().some(({ method }) => method === 'OPTIONS'),
    'a goodguest keeps no record of the question',
  );
});

t.test('without a proxy, nothing is fetched', OPTIONS, async (t) => {
  for (const tool of ['curl', 'wget']) {
    t.match(await shell(`${tool} ${trap.url}`, { url: '' }), {
      status: 2,
      stderr: /^goodguest: HTTPS_PROXY/,
    });
    t.match(await shell(`${tool} --version`, { url: '' }), { status: 0 });
  }
});
