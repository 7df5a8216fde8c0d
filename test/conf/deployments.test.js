import { readFileSync } from 'node:fs';
import t from 'tap';
import { parse, parseAllDocuments } from 'yaml';
import { loadSettings } from '#lib/config/load.js';
import { agentVariables } from '#lib/frontends/agent-environment.js';
import { SHIMS } from '#lib/shims/node/environment.cjs';

// .ci/image.test.js runs what these files describe. Here they are held to the settings, and to each other.
const read = (path) => readFileSync(new URL(`../../${path}`, import.meta.url), 'utf8');
const imageVariables = Object.fromEntries(
  Array.from(read('Dockerfile').matchAll(/(GOODGUEST_\w+)=(\S+)/g), ([, name, value]) => [name, value]),
);
const settingsWith = (variables) => loadSettings(undefined, {}, { ...imageVariables, ...variables });
const composeWith = (shell) =>
  parse(
    read('conf/compose.yaml').replace(/\$\{(\w+):([-+])(.*?)\}/g, (_, name, operator, word) =>
      JSON.stringify(operator === '-' ? (shell[name] ?? word) : shell[name] ? word : ''),
    ),
    { merge: true },
  );
const compose = composeWith({});

t.test('Compose: the agent has no way out but the proxy', async (t) => {
  const { proxy, agent } = compose.services;
  const { listen, identity, admin, stateDir, limits } = settingsWith(proxy.environment);
  t.strictSame(
    agent.networks.map((name) => compose.networks[name]),
    [
      {
        internal: true,
        driver_opts: {
          'com.docker.network.bridge.gateway_mode_ipv4': 'isolated',
          'com.docker.network.bridge.gateway_mode_ipv6': 'isolated',
        },
      },
    ],
  );
  t.ok(proxy.networks.includes(agent.networks[0]));
  const variables = JSON.stringify(agentVariables({ PATH: '/none' }, `http://proxy:${listen.port}`));
  t.strictSame(agent.environment, JSON.parse(variables.replaceAll(SHIMS, '/shims')), 'as env sets them');
  t.strictSame(
    proxy.ports,
    [identity, admin].map(({ listen: { port } }) => `127.0.0.1:${port}:${port}`),
  );
  t.strictSame(proxy.volumes, [`state:${stateDir}`]);
  t.ok(parseInt(proxy.stop_grace_period) > limits.drainSeconds);
});

t.test('Compose: the admin listener is published, and an identity requires signing', async (t) => {
  const settingsUnder = (shell) => settingsWith(composeWith(shell).services.proxy.environment);
  t.has(settingsUnder({}), { admin: { listen: { host: '0.0.0.0' } }, identity: { signing: 'auto' } });
  t.has(settingsUnder({ GOODGUEST_ADMIN_PASSWORD: 'pw', GOODGUEST_IDENTITY_URL: 'https://bots.site.test' }), {
    admin: { listen: { host: '0.0.0.0' }, password: 'pw' },
    identity: { signing: 'required' },
  });
});

t.test("Compose: Redis outlives a restart, and is out of the agent's reach", async (t) => {
  const { proxy, redis, agent } = compose.services;
  t.equal(settingsWith(proxy.environment).store, 'redis://redis:6379');
  t.match(redis.command.join(' '), '--appendonly yes');
  t.strictSame(redis.volumes, ['redis:/data']);
  const reachesRedis = ({ networks }) => networks.some((name) => redis.networks.includes(name));
  t.strictSame([reachesRedis(proxy), reachesRedis(agent), redis.ports], [true, false, undefined]);
});

t.test('Kubernetes: the same agent, and the ports that the proxy really opens', async (t) => {
  const objects = parseAllDocuments(read('conf/kubernetes.yaml')).map((document) => document.toJS());
  const [proxyPod, agentPod] = ['StatefulSet', 'Job'].map(
    (wanted) => objects.find(({ kind }) => kind === wanted).spec.template,
  );
  const variablesOf = (pod) =>
    Object.fromEntries(
      pod.spec.containers[0].env.map(({ name, value, valueFrom }) => [
        name,
        value ?? valueFrom.secretKeyRef.name,
      ]),
    );
  const { listen, identity, admin, limits } = settingsWith(variablesOf(proxyPod));
  t.strictSame(
    proxyPod.spec.containers[0].ports.map(({ containerPort }) => ({ host: '0.0.0.0', port: containerPort })),
    [listen, identity.listen, admin.listen],
  );
  t.strictSame([admin.password, identity.signing], ['goodguest-admin', 'required']);
  const { readinessProbe, livenessProbe } = proxyPod.spec.containers[0];
  t.strictSame([readinessProbe.httpGet.path, livenessProbe.httpGet.path], ['/readyz', '/healthz']);
  t.ok(proxyPod.spec.terminationGracePeriodSeconds > limits.drainSeconds);
  t.strictSame(
    variablesOf(agentPod),
    JSON.parse(
      JSON.stringify(compose.services.agent.environment).replace(/(?<=\/\/|=)proxy\b/g, 'goodguest'),
    ),
  );
  const { podSelector, egress } = objects.find(({ metadata }) => metadata.name === 'goodguest-agents').spec;
  t.strictSame(podSelector.matchLabels, agentPod.metadata.labels);
  t.strictSame(egress[0], {
    to: [{ podSelector: { matchLabels: proxyPod.metadata.labels } }],
    ports: [{ port: listen.port }],
  });
});
