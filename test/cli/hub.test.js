import t from 'tap';
import { enrolmentFile } from '#lib/identity/enrolment/record.js';
import { hubFor } from '../hub/support.js';
import { directoryAt } from '../identity/support.js';
import { ask } from '../support/client.js';
import { daemon, goodguest } from '../support/commands.js';
import { folder, save } from '../support/files.js';
import { closedAddress, startSite } from '../support/site.js';
import { inProcess } from './in-process.js';

const inFolder =
  (stateDir) =>
  (...args) =>
    inProcess([...args, '--state-dir', stateDir]);

t.test('an edge is invited, connects, outlives a killed hub, is revoked and disconnects', async (t) => {
  const [stateDir, address] = [folder(), await closedAddress()];
  const [owner, edge, url] = [inFolder(stateDir), inFolder(folder()), `http://${address}`];
  const serve = () =>
    daemon(
      t,
      ['hub', 'serve', '--listen', address, '--product-token', 'FernBot', '--state-dir', stateDir],
      /Invite an edge/,
    );
  const status = async () => JSON.parse((await edge('status', '--json')).stdout);

  const first = await serve();
  const { stdout: token } = await owner(
    'hub',
    'invite',
    '--org',
    'Acme Ltd',
    '--member',
    'a@example.com',
    '--expires',
    '30m',
  );
  t.match(token, /^ggi_[\w-]{43}\n$/);
  t.match(await edge('connect', url, '--token', 'mistyped'), { status: 1, stderr: /^Not connected.*\n$/ });
  t.match(await edge('connect', `${url}/`, '--token-file', save('token', `\ufeff${token}`)), {
    status: 0,
    stdout: /FernBot.*\n.*running as GoodGuestBot refuses requests until/,
  });
  const { stdout: log } = await first.stop('SIGKILL');
  t.match(
    log
      .trim()
      .split('\n')
      .map((line) => JSON.parse(line)),
    [{ event: 'invite', member: 'a@example.com' }, { event: 'enrol-refused' }, { event: 'enrol' }],
  );
  const { keyId, ...unconfirmed } = await status();
  t.match(unconfirmed, {
    standing: 'enrolled',
    productToken: 'FernBot',
    organisation: 'Acme Ltd',
    hubError: /Cannot reach/,
  });
  t.match(await edge('disconnect'), { status: 1, stderr: /--force/ });
  t.match(await edge('keys', 'rotate'), { status: 1, stderr: /^Not rotated. Cannot reach/ });

  const second = await serve();
  t.strictSame((await directoryAt(url)).ids, [keyId]);
  t.match(JSON.parse((await owner('hub', 'list', '--json')).stdout), {
    edges: [{ keyId, state: 'listed', seenAt: /Z$/ }],
  });
  const { keys } = JSON.parse((await edge('keys', 'rotate', '--json')).stdout);
  t.match(keys, [{ keyId, state: 'signing' }, { state: 'waiting' }]);
  t.strictSame((await directoryAt(url)).ids, [keyId, keys[1].keyId]);
  t.match(await edge('keys', 'revoke', keyId), { status: 2, stderr: /revoked whole/ });
  t.match(await owner('hub', 'revoke', '--key', keyId, '--reason', 'laptop lost'), {
    status: 0,
    stdout: keyId,
  });
  t.match(await edge('status'), {
    status: 1,
    stdout: /revoked\nReason .*laptop lost[^]*refuses every request/,
  });
  t.match((await owner('hub', 'list')).stdout, /Acme Ltd +a@example\.com +\S+ +revoked/);
  t.equal((await ask(url, '/healthz')).status, 200);
  t.match(await second.stop('SIGTERM'), {
    status: 0,
    stdout: /"rotate".*\n(.*"revoke".*laptop lost.*\n){2}$/,
  });
  t.match(await edge('keys', 'rotate'), { status: 1, stderr: /revoked this edge/ });
  t.equal((await edge('disconnect')).status, 0);
  t.match(await status(), { standing: 'standalone', productToken: 'GoodGuestBot' });
});

t.test('an https hub is reached by its name, and its certificate is checked', async (t) => {
  const front = await startSite(t, {}, { tls: true });
  const hub = await hubFor(t, { url: 'https://hub.site.test' }, { now: Date.now });
  hub.clock.seconds = Math.floor(Date.now() / 1000);
  front.pages['/edge/v1/enrol'] = async (request, response) => {
    const body = Buffer.concat(await request.toArray());
    const answer = await ask(hub.listenerUrl, request.url, {
      method: 'POST',
      headers: request.headers,
      body,
    });
    response.writeHead(answer.status).end(answer.body);
  };
  const connectTo = { 'hub.site.test:443': front.address, 'impostor.test:443': front.address };
  const connect = (url) =>
    goodguest([
      'connect',
      url,
      '--token',
      hub.invite(),
      '--config',
      save('s.yaml', { stateDir: folder(), network: { connectTo } }),
    ]);
  t.match(await connect('https://impostor.test'), { status: 1, stderr: /certificate/ });
  t.strictSame(front.requests, []);
  t.match(await connect(hub.url), { status: 0 });
});

t.test('status does not say that sites find a key whose proof has lapsed', async (t) => {
  const { stateDir } = await (await hubFor(t)).enrol();
  enrolmentFile(stateDir).update((enrolment) => ({
    ...enrolment,
    proofExpires: Math.floor(Date.now() / 1000) + 3600,
  }));
  t.match(await inFolder(stateDir)('status', '--offline'), { status: 0, stdout: /proof has lapsed/ });
});

t.test('a mistake exits 2 with one sentence', async (t) => {
  const invite = ['hub', 'invite', '--org', 'acme', '--member'];
  for (const [args, message] of [
    [['hub', 'serve', '--listen', '0.0.0.0:0'], /needs --url/],
    [['hub', 'list'], /no hub in/],
    [['hub', 'revoke', '--member', 'a'], /either --key, or --org/],
    [['hub', 'revoke', '--key', '-dash', '--org', 'acme'], /either --key, or --org/],
    [['hub', 'revoke', '--org', 'acme', '--member', ''], /--member takes/],
    [[...invite, 'a\u001b[2J'], /--member takes/],
    [[...invite, 'a', '--expires', '31d'], /--expires takes/],
    [['connect', 'http://hub.site.test', '--token', 't'], /https origin/],
    [['connect', 'http://127.0.0.1:1'], /either --token or --token-file/],
  ]) {
    const { status, stderr } = await inFolder(folder())(...args);
    t.match([status, stderr, stderr.split('\n').length], [2, message, 2]);
  }
});
