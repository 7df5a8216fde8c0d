import t from 'tap';
import { run, serve } from '../support/commands.js';
import { startSite } from '../support/site.js';
import { needs, recipe, withCredentials } from './support.js';

const options = { skip: needs('curl').skip || needs('wget').skip };

t.test('the recipe for a client with no shim, with only its addresses changed', options, async (t) => {
  const pages = {
    '/robots.txt': 'User-agent: *\nDisallow: /private/\n',
    '/moved': { status: 302, headers: { location: 'https://news.site.test/page' } },
  };
  const site = await startSite(t, pages, { tls: true });
  const proxy = await serve(t, {
    identity: { url: 'https://bots.site.test' },
    agents: { me: { password: 'p@ss' } },
    network: { connectTo: { 'news.site.test:443': site.address } },
  });
  const script = recipe('Any other client')
    .replace('http://127.0.0.1:8080', withCredentials(proxy.url, 'me:p%40ss'))
    .replaceAll('example.com', 'news.site.test');
  const fetchWithBoth = (path) => run('sh', ['-c', script.replaceAll('/page', path)]);

  t.match(await fetchWithBoth('/moved'), { status: 0, stdout: /^hellohello$/ });
  t.ok(site.last('/page').headers.signature);
  t.match(await fetchWithBoth('/private/a'), { status: 8, stdout: /"robots-disallow".*"robots-disallow"/s });
});
