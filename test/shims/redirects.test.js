// A redirect to an https URL on a --direct host keeps its TLS, whichever client asked for an http URL.
import t from 'tap';
import { goodguest, run, serve } from '../support/commands.js';
import { startSite } from '../support/site.js';
import { variants } from '../support/variants.js';
import { agentFile, behind, needs, pythonWith } from './support.js';

const direct = await startSite(t, { '/a': 'direct' }, { tls: true });
const site = await startSite(t, { '/away': { status: 302, headers: { location: `${direct.url}/a` } } });
const away = `${site.url}/away`;
const proxy = await serve(t);

const inPython = variants(['urllib'], ['requests', 'httpx', 'aiohttp']).map((name) => [
  name,
  'py',
  ...pythonWith(name),
]);
const inNode = variants(['fetch'], ['axios']).map((name) => [name, 'js', process.execPath, {}]);

for (const [client, language, program, options] of [...inNode, ...inPython]) {
  t.test(client, options, async (t) => {
    const env = behind(proxy.url, direct.address);
    const { stdout } = await run(program, [agentFile(`agent.${language}`), client, away], { env });
    t.strictSame([JSON.parse(stdout), direct.last('/a').headers.via], [[200, 'direct'], undefined]);
  });
}

t.test('a Location reaches a shim as the site wrote it', async (t) => {
  for (const location of [`https://u:p@${direct.address}/a#b`, 'https://no host/', '/relative']) {
    site.pages['/odd'] = { status: 302, headers: { location } };
    const { headers } = await proxy.get(`${site.url}/odd`, {
      headers: { 'goodguest-shim': 'https-locations' },
    });
    t.equal(headers.location, location);
  }
});

t.test('a client with no shim, and one whose wrapper keeps it at the proxy', needs('curl'), async (t) => {
  const script = `curl -sL ${away}; PATH='${process.env.PATH}' curl -s --noproxy '' -w ' %{redirect_url}' ${away}`;
  const flags = ['--allow-private', '127.0.0.1', '--direct', direct.address];
  t.equal((await goodguest(['run', ...flags, '--', 'sh', '-c', script])).stdout, `direct ${direct.url}/a`);
});
