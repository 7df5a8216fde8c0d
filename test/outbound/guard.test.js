import t from 'tap';
import { parseSettings } from '#lib/config/load.js';
import { Guard } from '#lib/outbound/guard.js';
import { Resolver } from '#lib/outbound/resolver.js';
import { parseOrigin } from '#lib/http/target.js';

// Nothing here opens a connection or asks DNS.
const list = (text) => text.trim().split(/\s+/);

async function verdict(authority, network = {}, home = {}) {
  const guard = new Guard(parseSettings({ network }).network, () => ({ listeners: [], ...home }));
  const route = await guard.route(parseOrigin(false, authority));
  return route.code ?? `${route.addresses}:${route.port}`;
}

t.test('allowPrivate takes ranges, addresses and names', async (t) => {
  const connectTo = { 'wiki.site.test:80': '10.1.2.3:81' };
  for (const [authority, allowPrivate, expected] of [
    ['10.1.2.3', [], 'private-address'],
    ['10.1.2.3', ['10.0.0.0/8'], '10.1.2.3:80'],
    ['10.1.2.3', ['10.1.2.3'], '10.1.2.3:80'],
    ['10.1.2.4', ['10.1.2.3', 'fd00::/8'], 'private-address'],
    ['[fd00::5]', ['10.0.0.0/8', 'fd00::/8'], 'fd00::5:80'],
    ['[::ffff:10.1.2.3]', ['10.0.0.0/8'], '::ffff:a01:203:80'],
    ['wiki.site.test', [], 'private-address'],
    ['wiki.site.test', ['wiki.site.test'], '10.1.2.3:81'],
    ['wiki.site.test', ['*.site.test'], '10.1.2.3:81'],
    ['wiki.site.test', ['other.site.test'], 'private-address'],
    ['db.internal', [], 'private-address'],
  ]) {
    t.equal(
      await verdict(authority, { allowPrivate, connectTo }),
      expected,
      `${authority} with ${allowPrivate}`,
    );
  }
});

t.test('no setting opens the way to its own listeners or its hub', async (t) => {
  const network = {
    allowPrivate: ['0.0.0.0/0', '::/0'],
    connectTo: { 'hub.site.test:443': '10.0.0.9:8443' },
  };
  const listeners = [
    { host: '127.0.0.1', port: 8080 },
    { host: '0.0.0.0', port: 8081 },
  ];
  const home = { listeners, hubUrl: 'https://hub.site.test' };
  for (const authority of list(
    '127.0.0.1:8080 0.0.0.0:8080 [::ffff:127.0.0.1]:8080 127.9.9.9:8081 [::1]:8081 10.0.0.9:8443',
  )) {
    t.equal(await verdict(authority, network, home), 'private-address', authority);
  }
  for (const authority of list('127.0.0.2:8080 127.0.0.1:8082 10.0.0.9:8444')) {
    t.equal(await verdict(authority, network, home), authority);
  }
});

t.test('with a parent, the guard judges what it can know, and says who is dialled', async (t) => {
  const names = {
    'public.test': ['8.8.8.8'],
    'mixed.test': ['8.8.8.8', '10.1.1.1'],
    'wiki.corp.test': ['10.1.1.1'],
    'proxy.corp.test': ['10.9.9.9'],
  };
  const PARENT = '10.9.9.9:3128';
  const allowPrivate = ['10.1.0.0/16'];
  const parentResolves = true;
  for (const [host, network, expected, lookups] of [
    ['public.test', {}, PARENT, true],
    ['mixed.test', {}, 'private-address', true],
    ['mixed.test', { allowPrivate }, PARENT, true],
    ['wiki.corp.test', {}, 'private-address', true],
    ['wiki.corp.test', { allowPrivate }, `${PARENT} private`, true],
    ['wiki.corp.test', { allowPrivate, parentBypass: ['10.0.0.0/8'] }, '10.1.1.1:80 private', true],
    ['wiki.corp.test', { parentBypass: ['*.corp.test'] }, 'private-address', true],
    ['public.test', { parentResolves, parentBypass: ['public.test'] }, '8.8.8.8:80', true],
    ['wiki.corp.test', { parentResolves }, PARENT, false],
    ['10.1.1.1', { parentResolves }, 'private-address', false],
    ['10.1.1.1', { parentResolves, allowPrivate, parentBypass: ['10.1.1.1'] }, '10.1.1.1:80 private', false],
    ['a.localhost', { parentResolves, allowPrivate }, 'private-address', false],
    ['db.internal', { parentResolves, allowPrivate }, 'private-address', false],
    ['db.internal', { parentResolves, allowPrivate: ['db.internal'] }, `${PARENT} private`, false],
  ]) {
    const asked = [];
    const resolver = new Resolver(undefined, async (name) => (asked.push(name), names[name]));
    const settings = parseSettings({ network: { parentProxy: 'http://proxy.corp.test:3128', ...network } });
    const route = await new Guard(settings.network, undefined, resolver).route(parseOrigin(false, host));
    const found = route.code ?? `${route.addresses}:${route.port}${route.isPrivate ? ' private' : ''}`;
    t.same([found, asked.includes(host)], [expected, lookups], `${host} with ${JSON.stringify(network)}`);
  }
});

t.test('a proxy is not its own parent', async (t) => {
  const { network } = parseSettings({ network: { parentProxy: 'http://127.0.0.1:8080' } });
  const guard = new Guard(network, () => ({ listeners: [{ host: '127.0.0.1', port: 8080 }] }));
  t.match((await guard.route(parseOrigin(true, '8.8.8.8'))).detail, /parent proxy .* own listeners/);
});
