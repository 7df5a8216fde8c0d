// What curl and wget do behind their wrappers, beside what they do direct. TEST_CURL names the folder of another curl.
import { execFileSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import t from 'tap';
import { certificateFile } from '../support/certificate.js';
import { launch, run, serve } from '../support/commands.js';
import { folder } from '../support/files.js';
import { startSite } from '../support/site.js';
import { behind, needs } from './support.js';

const PATH = [process.env.TEST_CURL, process.env.PATH].filter(Boolean).join(':');
const OPTIONS = { skip: needs('curl').skip || needs('wget').skip };
const HELP = OPTIONS.skip ? '' : execFileSync('curl', ['--help', 'all'], { env: { PATH }, encoding: 'utf8' });

const NEWS = 'https://news.site.test';
const to = (location, headers) => ({ status: 302, headers: { location, ...headers } });
const echo = ({ headers }, response) => {
  const { host, authorization, referer, cookie } = headers;
  response.end(`${[host, authorization, referer, cookie?.split('; ').sort()].join('|')}\n`);
};
const COOKIES = ['id=1; Secure; HttpOnly; Path=/', '__Host-k=2; secure; Path=/', 'open=3; Path=/'];

const plain = await startSite(t, { '/echo': echo });
const pages = {
  '/echo': echo,
  '/moved': to(`${NEWS}/echo`),
  '/relative': to('/echo'),
  '/login': to('/echo', { 'set-cookie': COOKIES }),
  '/logout': to('/echo', { 'set-cookie': 'id=; Max-Age=0; Path=/' }),
  '/to-plain': to(`http://news.site.test:${plain.port}/echo`),
};
const site = await startSite(t, pages, { tls: true });
const connectTo = { 'news.site.test:443': site.address, [`news.site.test:${plain.port}`]: plain.address };
const proxy = await serve(t, { network: { connectTo } });
const CONNECT_TO = Object.entries(connectTo).map(([from, address]) => `--connect-to ${from}:${address}`);

function shell(script, { isDirect, bypassList } = {}) {
  const own = { PATH, HOME: folder(), TMPDIR: folder(), CURL_CA_BUNDLE: certificateFile };
  const curl = `curl() { command curl -sS ${isDirect ? CONNECT_TO.join(' ') : ''} "$@"; }`;
  const env = isDirect ? own : behind(proxy.url, bypassList, own);
  return run('sh', ['-c', `${curl}\n${script}`], { cwd: folder(), env }).then((result) => ({
    ...result,
    leftOver: readdirSync(own.TMPDIR),
  }));
}

const SIGNING = "--aws-sigv4 aws:amz:eu:s3 -u key:secret -H 'X-Amz-Date: 20260101T000000Z'";
const JAR = String.raw`printf 'news.site.test\tFALSE\t/\tTRUE\t0\told\t4\n' >jar`;

t.jobs = 2;

for (const [needed, script, expected] of [
  ['', `curl ${SIGNING} ${NEWS}/echo ${NEWS}:443/echo`, /Signature=/],
  ['', `curl -Lu u:p ${NEWS}/moved; curl -Le ';auto' ${NEWS}/moved`, /Basic.*https:.*moved/s],
  ['', `curl -Lc jar ${NEWS}/login; grep news jar | sort; curl -Lb jar ${NEWS}/logout`, /TRUE.*id\t1/],
  [
    '',
    `${JAR}; echo in | curl -Lb jar -c - -d @- ${NEWS}/echo; curl -Lb jar ${NEWS}/to-plain`,
    /old=4\n.*old\t4.*\|\n$/s,
  ],
  ['', `echo 'Set-Cookie: a=1; Domain=site.test; Secure' | curl -b - ${NEWS}/echo`, /a=1/],
  ['', `curl -fc jar ${NEWS}/robots.txt 2>&-; echo $?`, /22/],
  ['', `curl -Lw '%{url} %{url_effective} %%{url}' ${NEWS}/relative`, /relative https:.*echo/],
  [
    '',
    `curl -w '%{redirect_url} ' ${NEWS}/relative; curl -I ${NEWS}/moved | grep -i ^location | cut -c2-`,
    /https/,
  ],
  ['', `curl --proto =http ${NEWS}/echo 2>&-; echo $?`, /1/],
  ['', `curl --no-buffer --no-location --cacert ${certificateFile} --tlsv1.2 ${NEWS}/echo`, /news/],
  ['--follow', `curl --follow -u u:p ${NEWS}/moved`, /Basic/],
  ['<url/file>', `printf '# a note\n${NEWS}/echo\n' >list; curl --url @list; cat echo`, /news/],
  ['--variable', `curl --variable page=echo --expand-url '${NEWS}/{{page}}'`, /news/],
]) {
  t.test(script, { skip: OPTIONS.skip || (!HELP.includes(needed) && `curl has no ${needed}`) }, async (t) => {
    const [proxied, direct] = await Promise.all([shell(script), shell(script, { isDirect: true })]);
    t.match(direct.stdout, expected);
    t.strictSame(proxied, direct);
  });
}

t.test('wget keeps Secure cookies, in a jar too', OPTIONS, async (t) => {
  const { stdout, leftOver } = await shell(`${JAR}
    wget -qO- --load-cookies jar -e save_cookies=jar --keep-session-cookies ${NEWS}/login ${NEWS}/to-plain
    grep news jar | cut -f4,6,7 | sort`);
  t.strictSame(stdout.split('\n'), [
    'news.site.test|||__Host-k=2,id=1,old=4,open=3',
    `news.site.test:${plain.port}|||open=3`,
    ...['FALSE\topen\t3', 'TRUE\t__Host-k\t2', 'TRUE\tid\t1', 'TRUE\told\t4', ''],
  ]);
  t.strictSame(leftOver, []);
});

t.test("wget's own Referer names the https page", OPTIONS, async (t) => {
  pages['/tree'] = { headers: { 'content-type': 'text/html' }, body: '<a href="leaf">leaf</a>' };
  await shell(`wget -qr ${NEWS}/tree`);
  t.equal(site.last('/leaf').headers.referer, `${NEWS}/tree`);
});

t.test('a signal ends a curl that has a jar', OPTIONS, async (t) => {
  const TMPDIR = folder();
  const env = behind(proxy.url, '', { PATH, TMPDIR });
  const { child, ended } = launch('curl', ['-sc', 'jar', `${NEWS}/silent`], { cwd: folder(), env });
  pages['/silent'] = () => child.kill();
  t.strictSame([(await ended).status, readdirSync(TMPDIR)], [143, []]);
});

t.test('what cannot work as it does direct fails, and names the cause', OPTIONS, async (t) => {
  const never = `${NEWS}/never`;
  for (const [script, cause] of [
    [`curl --resolve news.site.test:443:127.0.0.1 ${never}`, /--resolve.*--direct news\.site\.test/],
    [`curl --xattr ${never}`, /--xattr/],
    [`curl -w '%{json}' ${never}`, /%\{json\}/],
    [`curl -c jar ${never} ${plain.url}/never`, /cookies between a --direct host and the proxy/],
    [`curl -H 'Host: other.site.test' ${never} >&2; false`, /Host header.*--direct news\.site\.test/s],
    ...(HELP.includes('--variable')
      ? [[`curl --variable u=${never} --expand-url '{{u}}'`, /--expand-url/]]
      : []),
  ]) {
    const { status, stderr, leftOver } = await shell(script, { bypassList: plain.address });
    t.match(stderr, cause);
    t.strictSame([status > 0, leftOver], [true, []]);
  }
  t.notOk(site.last('/never') ?? plain.last('/never'));
});
