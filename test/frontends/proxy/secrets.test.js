import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { gunzipSync } from 'node:zlib';
import t from 'tap';
import { serve } from '../../support/commands.js';
import { startSite } from '../../support/site.js';
import { licence } from '../../support/terms.js';
import { eventually } from '../../support/wait.js';

const SPUR = 'https://contenttelemetry.org/profiles/spur';

function contentsOf(folder) {
  const files = readdirSync(folder, { recursive: true, withFileTypes: true }).filter((entry) =>
    entry.isFile(),
  );
  const read = (path) => (path.endsWith('.gz') ? gunzipSync(readFileSync(path)) : readFileSync(path));
  return files.map(({ parentPath, name }) => read(join(parentPath, name))).join('\n');
}

t.test('a secret in a URL reaches its site, and no record, refusal, report or file', async (t) => {
  const reports = [];
  const receive = async (request, response) => {
    reports.push(String(Buffer.concat(await request.toArray())));
    response.end();
  };
  const site = await startSite(
    t,
    {
      '/robots.txt': 'User-agent: *\nDisallow: /private/\n',
      '/events': receive,
      '/withheld?key=hidden': { headers: { 'content-signal': 'ai-input=no' } },
      '/reported?key=hidden': {
        headers: { link: '</l?key=hidden>; rel="license"; type="application/rsl+xml"' },
      },
      '/paid?key=hidden': ({ headers }, response) =>
        response.writeHead(headers['crawler-exact-price'] ? 200 : 402, { 'crawler-price': 'USD 0.01' }).end(),
    },
    { tls: true },
  );
  site.pages['/l?key=hidden'] = licence(
    `<permits type="usage">all</permits><reporting type="telemetry" profile="${SPUR}" endpoint="${site.url}/events">{"conformance_level": "retrieval"}</reporting>`,
  );
  const proxy = await serve(t, {
    services: ['api.site.test'],
    agents: { reader: { password: 'pw' } },
    budget: { currency: 'USD', perPage: 1, perDay: 1 },
  });
  const headers = { 'proxy-authorization': `Basic ${btoa('reader:pw')}` };
  const answers = [
    await proxy.get('https://api.site.test/hidden'),
    await proxy.get(`${site.url}/?key=hidden`),
  ];
  for (const path of ['/a/../private/', '/withheld', '/reported', '/paid'])
    answers.push(await proxy.get(`${site.url}${path}?key=hidden`, { headers }));
  t.strictSame(
    answers.map(({ status }) => status),
    [407, 407, 403, 403, 200, 200],
  );
  t.equal((await proxy.recordOf(answers[0])).url, 'https://api.site.test');
  t.has(await proxy.recordOf(answers[5]), { url: `${site.url}/paid?key=REDACTED`, paid: { amount: '0.01' } });
  t.equal(answers[3].headers['goodguest-refused-url'], `${site.url}/withheld?key=REDACTED`);
  t.match(await eventually(() => reports[0]), '/reported?key=REDACTED');

  const { text: status } = await proxy.admin('/status');
  await proxy.stop('SIGTERM');
  const refusals = JSON.stringify(
    answers.filter(({ code }) => code).map(({ text, headers }) => [text, headers]),
  );
  const sinks = {
    ...proxy.output,
    status,
    refusals,
    reports: reports.join(),
    files: contentsOf(proxy.settings.stateDir),
  };
  for (const [name, text] of Object.entries(sinks)) t.notOk(text.includes('hidden'), name);
});
