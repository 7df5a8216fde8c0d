// Bursts of new and dead names, through the system's own resolver. It runs in a network namespace that has only
// loopback, with its own DNS server. Run from the built project's root: node .ci/dns.test.js. It needs iproute2.
import { execFileSync } from 'node:child_process';
import { createSocket } from 'node:dgram';
import { once } from 'node:events';
import { ask } from '../test/support/client.js';
import { launch, loopbackSettings, serve } from '../test/support/commands.js';
import { save } from '../test/support/files.js';
import { startSite } from '../test/support/site.js';
import { eventually } from '../test/support/wait.js';
import { isolate } from './support.js';

isolate();
const { default: t } = await import('tap');
t.setTimeout(180_000);

for (const [path, text] of Object.entries({
  '/etc/resolv.conf': 'nameserver 127.0.0.1\nsearch site.test\n',
  '/etc/hosts': '127.0.0.1 localhost listed.other.test\n',
}))
  execFileSync('mount', ['--bind', save('file', text), path]);

/** Names under site.test lead to loopback after 150 ms, or 4.5 s if "slow". A "dead" one gets no answer. */
const deadAsked = new Set();
const dns = createSocket('udp4', (query, { port }) => {
  const end = query.indexOf(0, 12) + 5;
  const name = query.toString('latin1', 13, end - 5).replace(/[^\w-]/g, '.');
  if (name.startsWith('dead')) return deadAsked.add(name.split('.')[0]);
  const exists = /^\w+\.site\.test$/.test(name);
  const isAnswered = exists && query.readUInt16BE(end - 4) === 1;
  const head = [query[0], query[1], 0x81, exists ? 0x80 : 0x83, 0, 1, 0, Number(isAnswered), 0, 0, 0, 0];
  const record = isAnswered ? [0xc0, 12, 0, 1, 0, 1, 0, 0, 0, 60, 0, 4, 127, 0, 0, 1] : [];
  const answer = Buffer.from([...head, ...query.subarray(12, end), ...record]);
  setTimeout(() => dns.send(answer, port, '127.0.0.1'), name.startsWith('slow') ? 4500 : 150).unref();
});
await once(dns.bind(53, '127.0.0.1').unref(), 'listening');

// Nothing else is in this namespace, so the sites can have the usual ports.
const [plain, secure] = [await startSite(t), await startSite(t, {}, { tls: true })];
await once(plain.server.close().listen(80, '127.0.0.1'), 'listening');
await once(secure.server.close().listen(443, '127.0.0.1'), 'listening');

async function startLibrary(t) {
  const source = `import { startProxy } from 'goodguest';
    console.log((await startProxy(${JSON.stringify(loopbackSettings())})).url);`;
  const { child, output } = launch(process.execPath, ['--input-type=module', '-e', source]);
  t.teardown(() => child.kill('SIGKILL'));
  return { url: await eventually(() => output.stdout.trim(), 'the library to start') };
}

for (const [form, start] of Object.entries({ command: serve, library: startLibrary })) {
  await t.test(form, { timeout: 90_000 }, async (t) => {
    const proxy = await start(t);
    const fetched = async (host) => {
      const { problem, headers } = await ask(proxy.url, `http://${host}/a`);
      return problem?.detail ?? headers['goodguest-url'];
    };
    const names = (label, length) => Array.from({ length }, (_, index) => `${label}${index}.site.test`);

    const hosts = [...names('new', 1000), 'slow.site.test'];
    const began = performance.now();
    const results = await Promise.all(hosts.map(fetched));
    t.comment(`${hosts.length} new hosts took ${Math.round(performance.now() - began)} ms`);
    t.same(
      results.filter((result, index) => result !== `https://${hosts[index]}/a`).slice(0, 5),
      [],
      'all are fetched, over TLS',
    );

    deadAsked.clear();
    let failures = 0;
    const dead = names('dead', 200).map((host) => fetched(host).finally(() => failures++));
    await eventually(() => deadAsked.size === 200, 'every dead name to be asked');
    const asked = performance.now();
    t.equal(await fetched('healthy.site.test'), 'https://healthy.site.test/a');
    t.comment(`a healthy host among dead ones took ${Math.round(performance.now() - asked)} ms`);
    t.equal(await fetched('listed.other.test'), 'https://listed.other.test/a', 'the hosts file');
    t.equal(await fetched('wiki'), 'http://wiki/a', 'a search domain');
    t.match(await fetched('missing.other.test'), /DNS has no address/);
    t.equal(failures, 0, 'none of those waited for a dead name');
    t.ok((await Promise.all(dead)).every((detail) => /DNS lookup/.test(detail)));
  });
}
