import t from 'tap';
import { loadSettings } from '#lib/config/load.js';
import { save } from '../support/files.js';

const load = (text, flags = {}, environment = {}) => loadSettings(save('s.yaml', text), flags, environment);

t.test('an empty file, and keys with no value, give the defaults', async (t) => {
  const defaults = load('');
  t.match(defaults, { listen: { host: '127.0.0.1', port: 8080 }, use: ['ai-input'] });
  t.strictSame(load('store: null\nidentity:\n  # url: https://bots.site.test\nagents:\n'), defaults);
});

t.test('flags beat variables, which beat the file', async (t) => {
  const file = 'identity: { productToken: FileBot, form: dictionary }';
  const variables = { GOODGUEST_IDENTITY_PRODUCT_TOKEN: 'VariableBot' };
  t.match(load(file, {}, variables).identity, { productToken: 'VariableBot', form: 'dictionary' });
  t.equal(load(file, { 'identity.productToken': 'FlagBot' }, variables).identity.productToken, 'FlagBot');
});

t.test('variables give lists, numbers and maps', async (t) => {
  const settings = loadSettings(save('s.yaml', 'use: [search]'), undefined, {
    GOODGUEST_CONFIG: 'names no setting, and is no mistake',
    GOODGUEST_RULES_DENY_HOSTS: '*.Site.test, bücher.test',
    GOODGUEST_SERVICES: '["api.site.test"]',
    GOODGUEST_PACING_MAX_WAIT_SECONDS: '2.5',
    GOODGUEST_AGENTS: '{"reader": {"password": "p"}}',
    GOODGUEST_STORE: '',
    GOODGUEST_SERVICE_HOST: 'set by Kubernetes',
    GOODGUEST_PORT_8080_TCP_ADDR: 'set by Kubernetes',
  });
  t.strictSame(settings.rules.denyHosts, ['*.site.test', 'xn--bcher-kva.test']);
  t.match(settings, { use: ['search'], services: ['api.site.test'], pacing: { maxWaitSeconds: 2.5 } });
  t.equal(settings.agents.reader.password, 'p');
  t.throws(() => load('', {}, { GOODGUEST_LISTN: 'x' }), /GOODGUEST_LISTN names no setting/);
});

t.test('a file as people save it reads like a clean one', async (t) => {
  const clean = 'use: [ai-train]\nnetwork:\n  tls: require\n  connectTo: { "site.test:443": "[::1]:1" }\n';
  for (const saved of [
    `\uFEFF${clean}`,
    clean.replaceAll('\n', '  \r\n\r\n'),
    Buffer.from(`\uFEFF${clean}`, 'utf16le'),
    clean
      .replace('ai-train', 'AI-Train')
      .replace('require', '" Require "')
      .replace('site.test', 'SITE.test.'),
  ]) {
    t.strictSame(load(saved), load(clean));
  }
});

t.test('a fault names the key and what it takes', async (t) => {
  for (const [text, message] of [
    ['network: { allowPrivat: [] }', /"network.allowPrivat": network takes tls, allowPrivate, .*connectTo/],
    ['lissen:', /Unknown setting "lissen"/],
    ['listen: 8080', /listen takes HOST:PORT, such as 127.0.0.1:8080, not 8080/],
    ['listen: "127.0.0.1:70000"', /listen takes HOST:PORT/],
    ['use: []', /use takes a list of one or more of ai-input/],
    ['use: [reading]', /use takes .*, not "reading"/],
    ['identity: { url: "http://bots.site.test" }', /identity.url takes an https origin/],
    ['identity: { productToken: "My Bot" }', /identity.productToken takes up to 64 letters/],
    ['network: { allowPrivate: ["10.0.0.0/33"] }', /network.allowPrivate takes a list, each item a CIDR/],
    [
      'network: { connectTo: { "site.test": "127.0.0.1:1" } }',
      /network.connectTo takes a map from "HOST:PORT"/,
    ],
    ['rules: { denyHosts: ["https://site.test/"] }', /rules.denyHosts takes/],
    ['rules:\n  denyHosts:\n    - *.site.test', /put \*.example.com in quotes/],
    ['cache: { minSeconds: -1 }', /cache.minSeconds takes a number of seconds/],
    ['agents:\n  reader:', /agents.reader takes either password or passwordFile/],
    ['agents: { reader: { password: 1234 } }', /^The setting agents.reader.password takes text [^1]*$/],
    ['use: [search]\nrules: [', /not valid YAML at line 2/],
    ['use: [search]\nuse: [ai-train]', /line 2: Map keys must be unique/],
    ['just words', /must hold keys and values/],
  ]) {
    t.throws(() => load(text), { name: 'UsageError', message }, text);
  }
  t.throws(() => loadSettings('/no/such/file', {}, {}), /Cannot read the settings file \/no\/such\/file/);
});

t.test('any line end will do', async (t) => {
  for (const end of ['\r', '\r\n']) t.same(load(['# Mine', 'use:', '  - search'].join(end)).use, ['search']);
});
