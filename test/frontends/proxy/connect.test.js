import t from 'tap';
import { dial } from '../../support/client.js';
import { run, serve } from '../../support/commands.js';
import { startHost } from '../../support/site.js';
import { NO_PRIVATE } from '../../support/terms.js';
import { eventually } from '../../support/wait.js';

const host = await startHost(t, 'site.test', { secure: { '/robots.txt': NO_PRIVATE } });
const other = await startHost(t, 'a.other.test');
const network = { connectTo: { ...host.connectTo, ...other.connectTo } };
const proxy = await serve(t, { network });
const WHOLE = /(\}\n|\r\n0\r\n\r\n)$/;

t.test('no tunnel is opened, and the refusal is whole', async (t) => {
  for (const authority of ['site.test:443', 'site.test:8080', 'site.test', host.secure.address]) {
    const { socket, say } = dial(t, proxy.url);
    const heard = await say(`CONNECT ${authority} HTTP/1.1\r\n\r\n\x16\x03\x01`, WHOLE);
    t.match(heard, /^HTTP\/1.1 403 No tunnels: .*goodguest run\r\n/);
    t.equal(JSON.parse(heard.split('\r\n\r\n')[1]).code, 'tunnel-refused');
    await eventually(() => socket.destroyed);
  }
  t.same(host.secure.targets(), []);
  await eventually(() => proxy.output.stderr.includes('(CONNECT) to 127.0.0.1'));
  t.equal(proxy.output.stderr.match(/\(CONNECT\) to site\.test.*goodguest env/g).length, 1);
});

t.test('CONNECT :80 carries requests for that host alone, each judged', async (t) => {
  const { say } = dial(t, proxy.url);
  t.match(await say('CONNECT site.test:80 HTTP/1.1\r\n\r\n'), /^HTTP\/1.1 200/);
  t.match(await say('GET /a HTTP/1.1\r\nHost: a.other.test\r\n\r\n', WHOLE), 'Url: https://site.test/a\r\n');
  t.match(await say('GET /private HTTP/1.1\r\n\r\n', WHOLE), 'robots-disallow');
  t.match(await say('GET http://a.other.test/a HTTP/1.1\r\n\r\n', WHOLE), 'opened for site.test alone');
  t.match(await say('CONNECT a.other.test:80 HTTP/1.1\r\n\r\n', WHOLE), 'cannot be nested');
  t.same([other.plain.targets(), other.secure.targets()], [[], []]);
});

t.test('a request sent before the 200 is not lost, and TLS is not passed on', async (t) => {
  const connect = 'CONNECT site.test:80 HTTP/1.1\r\n\r\n';
  t.match(await dial(t, proxy.url).say(`${connect}GET /early HTTP/1.1\r\n\r\n`, WHOLE), 'hello');
  t.match(await dial(t, proxy.url).say(`${connect}\x16\x03\x01\x02\x00`, WHOLE), 'The client began TLS');
});

t.test("an agent's credentials are carried into CONNECT :80", async (t) => {
  const { url, records } = await serve(t, { network, agents: { me: { password: 'secret' } } });
  const curl = (...args) => run('curl', ['-sS', '--proxytunnel', '-x', url, ...args, 'http://site.test/a']);
  t.match((await curl()).stderr, /407/);
  t.equal((await curl('--proxy-user', 'me:secret')).stdout, 'hello');
  await eventually(() => records().some(({ method, agent }) => method === 'GET' && agent === 'me'));
});
