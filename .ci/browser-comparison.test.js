// Runs the same pages in Chromium direct and under `goodguest run`, and compares what the agent sees.
// Needs chromium. Arguments name the tasks of test/shims/agents/browse.js to run; the default is all.
import t from 'tap';
import { startWeb } from './browsing.js';

t.setTimeout(600_000);

const TASKS = [
  ...[
    'redirect',
    'cookies',
    'origins',
    'answers',
    'bodies',
    'uploadByForm',
    'uploadByScript',
    'uploadEvents',
  ],
  ...[
    'download',
    'downloadLink',
    'beacon',
    'frames',
    'popUp',
    'workers',
    'streams',
    'slowAnswers',
    'offline',
  ],
  ...[
    'clearSiteData',
    'partitions',
    'credentials',
    'twoContexts',
    'requestHeaders',
    'caching',
    'policies',
    'password',
    'rememberedPassword',
  ],
];
const context = { locale: 'fr-CH', httpCredentials: { username: 'fern', password: 'moss' } };

for (const [library, all, launch] of [
  ['playwright', [...TASKS, 'setCookieHeader', 'largeDownload', 'ownRoute'], { context }],
  ['puppeteer', TASKS, { args: ['--accept-lang=de-AT'] }],
]) {
  const tasks = all.filter((task) => process.argv.length === 2 || process.argv.includes(task));
  t.test(`${library} sees what it would see with no proxy`, { timeout: 300_000 }, async (t) => {
    const [behind, direct] = [await startWeb(t), await startWeb(t)];
    const [seen, expected] = await Promise.all([
      behind.browse(library, tasks, launch),
      direct.browseDirect(library, tasks, launch),
    ]);
    t.notMatch(JSON.stringify(expected), 'failed: ');
    for (const task of tasks) t.strictSame(seen[task], expected[task], task);

    const requests = [...behind.news.requests, ...behind.cdn.requests];
    const wrong = requests.filter(
      ({ headers, target }) => !headers.signature || /private|offline/.test(target),
    );
    t.strictSame(wrong, [], 'every request is signed, allowed and meant');
    const others = behind.proxy
      .records()
      .filter(({ url }) => !/^https:\/\/\w+\.(site|other)\.test\//.test(url));
    t.strictSame(others, [], "the browser's own calls do not reach the proxy");
  });
}
