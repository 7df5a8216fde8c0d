import t from 'tap';
import { checkVariables } from '#lib/cli/doctor/environment.js';
import { checkKey, checkProxy } from '#lib/cli/doctor/network.js';
import { firstSet, parseProxy, PROXY_VARIABLES } from '#lib/shims/node/proxy.cjs';
import { DIRECTORY_PATH } from '#lib/signature/base.js';
import { thumbprint } from '#lib/signature/key.js';
import { behind, needs, pythonWith, withCredentials } from '../shims/support.js';
import { goodguest, serve } from '../support/commands.js';
import { folder } from '../support/files.js';
import { closedAddress, startSite } from '../support/site.js';
import { inProcess } from './in-process.js';

const TOOLS = ['curl', 'wget', 'git', 'java'];
const closed = await closedAddress();
const allFour = (url) => ({ http_proxy: url, https_proxy: url, HTTP_PROXY: url, HTTPS_PROXY: url });

/** Every run names its probe, so that none leaves loopback. It finds clients to start only if `env` has a PATH. */
const doctor = (env, flags = [], probe = closed) =>
  goodguest(['doctor', '--probe', probe, '--timeout', '30', ...flags], { env: { PATH: folder(), ...env } });

const byCheck = (found) =>
  Object.fromEntries(found.map(({ check, status, detail }) => [check, `${status} ${detail}`]));

async function findings(env, probe) {
  const { status, stdout } = await doctor(env, ['--json'], probe);
  const report = JSON.parse(stdout);
  return { status, ok: report.ok, ...byCheck(report.findings) };
}

/** The checks that start no program, run in this process. */
async function proxyFindings(env) {
  const [proxy, description] = await checkProxy(parseProxy(firstSet(env, PROXY_VARIABLES) ?? ''), 30_000);
  return byCheck([checkVariables(env), proxy, await checkKey(description, 30_000)]);
}

t.jobs = 3;

t.test('beside a real proxy', async (t) => {
  const proxy = await serve(t, { agents: { me: { password: 'secret' } } });
  const url = withCredentials(proxy.url, 'me:secret');

  const { status, stdout } = await doctor(behind(url, 'db.test'));
  t.equal(status, 0);
  t.match(stdout, /^ok +variables +.*go around it: db\.test\.\nok +proxy +goodguest \d.* answers at 127/);
  t.match(stdout, /^ok +node /m);
  t.match(stdout, /^ok +python /m, 'python', pythonWith('sys')[1]);
  for (const name of TOOLS) t.match(stdout, new RegExp(`^ok +${name} `, 'm'), name, needs(name));
  t.match(stdout, /^ok +way-around +No direct connection reaches 127\.0\.0\.1:\d+ \(ECONNREFUSED\)/m);
  t.match(stdout, /^warn +key +.*identity\.url/m);
  t.notMatch(stdout, 'secret');

  const bare = await findings({ ...allFour(url), PATH: process.env.PATH });
  t.match(bare, { ok: true, node: /^warn No shim/, python: /^(warn No shim|skip)/ });
  for (const name of TOOLS) t.match(bare[name], /^warn /, name, needs(name));
  t.match(await findings(allFour(proxy.url)), { status: 1, proxy: /^fail .* wants NAME:PASSWORD@/ });
  t.match(await proxyFindings(allFour(withCredentials(proxy.url, 'me:wrong'))), {
    proxy: /^fail .* refuses the name/,
  });
  t.match(await proxyFindings(allFour(proxy.adminUrl)), {
    proxy: /^fail .* not as goodguest's proxy port/,
    key: /^skip/,
  });

  const outside = await startSite(t);
  t.match(await findings(allFour(url), `${closed},${outside.address}`), {
    status: 1,
    ok: false,
    'way-around': `fail A direct connection reaches ${outside.address}.`,
  });
  t.strictSame(outside.targets(), []);
});

t.test('variables that let a client go direct', async (t) => {
  const url = `http://me:secret@${closed}`;
  for (const [env, variables, proxy] of [
    [{}, /^fail Not set: https_proxy, HTTPS_PROXY, http_proxy, HTTP_PROXY\./, /^skip/],
    [
      { HTTP_PROXY: url, HTTPS_PROXY: url },
      /^fail Not set: https_proxy, http_proxy\./,
      /^fail No proxy answers .*ECONNREFUSED/,
    ],
    [
      { ...allFour(url), http_proxy: 'socks5://me:secret@127.0.0.1' },
      /^fail Not a URL .*: http_proxy\.$/,
      /^fail/,
    ],
    [{ ...allFour(url), http_proxy: 'http://127.0.0.1:1' }, /^fail .* not all the same/, /^fail/],
    [{ ...allFour(url), no_proxy: 'a.test', NO_PROXY: 'b.test, *' }, /^fail NO_PROXY holds \*/, /^fail/],
  ]) {
    const found = await proxyFindings(env);
    t.match(found, { variables, proxy });
    t.notMatch(JSON.stringify(found), 'secret');
  }
  t.match(
    await findings({}),
    { status: 1, variables: /^fail/, proxy: /^skip/ },
    'they alone make the status 1',
  );
});

t.test('whether the key is listed', async (t) => {
  const key = { kty: 'OKP', crv: 'Ed25519', x: 'A'.repeat(43) };
  const keyId = thumbprint(key);
  const [mockProxy, home] = [await startSite(t), await startSite(t)];
  const listing = (...keys) => JSON.stringify({ keys });
  for (const [changes, directory, expected] of [
    [{}, listing({ kty: 'RSA' }, key), `ok The key ${keyId} (enrolled) is listed at ${home.url}.`],
    [{}, listing({ ...key, kid: keyId, x: 'B'.repeat(43) }), /^fail .* is not listed/],
    [{}, { status: 404 }, /^fail .* answers with 404 and no key directory/],
    [
      {},
      { status: 403, headers: { 'goodguest-refusal': 'private-address' } },
      /^warn .* the proxy says private-address/,
    ],
    [{ agentUrl: `http://${closed}` }, '', /^warn .* cannot be looked up from here: ECONNREFUSED/],
    [{ standing: 'revoked' }, listing(key), 'fail The summary.'],
  ]) {
    const own = { name: 'goodguest', version: '1', keyId, standing: 'enrolled', agentUrl: home.url };
    mockProxy.pages['*'] = JSON.stringify({
      ...own,
      signsPublicSites: true,
      summary: 'The summary.',
      ...changes,
    });
    home.pages[DIRECTORY_PATH] = directory;
    t.match(await proxyFindings(allFour(mockProxy.url)), { key: expected });
  }

  mockProxy.pages['*'] = mockProxy.pages['*'].replace('The summary.', '\\u001b[2J');
  t.match((await doctor(allFour(mockProxy.url))).stdout, 'fail  key         \\u{1b}[2J', 'no terminal codes');
});

t.test('a proxy that never answers is given up on', async (t) => {
  const silent = await startSite(t, { '*': () => {} });
  t.match(await doctor(allFour(silent.url), ['--timeout', '0.2']), {
    status: 1,
    stdout: /^fail +proxy .*timed out/m,
  });
});

t.test('bad flags', async (t) => {
  for (const probe of ['127.0.0.1', '127.0.0.1:0', 'http://127.0.0.1:1/']) {
    t.match(await inProcess(['doctor', '--probe', probe]), { status: 2, stderr: /^--probe takes HOST:PORT/ });
  }
  t.match(await inProcess(['doctor', '--probe', closed, '--timeout', 'soon']), {
    status: 2,
    stderr: /^--timeout takes/,
  });
});

t.test('a proxy that refuses public sites for want of a signature fails', async (t) => {
  const proxy = await serve(t, { identity: { signing: 'required' } });
  t.match(await findings(allFour(proxy.url)), { status: 1, key: /^fail Public sites are refused/ });
});
