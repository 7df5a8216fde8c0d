import assert from 'node:assert/strict';
import { ask } from '../../test/support/client.js';
import { startSite } from '../../test/support/site.js';
import { withOwner } from '../support/owner.js';
import { memoryOf } from '../support/processes.js';
import { checkHistory } from './evidence.js';
import { startProxy } from './proxies.js';

const PAGES = 500;
/** Enough that no page waits for `limits.connectionsPerHost`. */
const SITES = 10;
/** The end of each head comes this late, so that all are unfinished at once. */
const PAUSE_MS = 2000;

const STYLE = '.article > p:first-child { margin: 0 auto; color: #222 }\n';
const START = Buffer.from(`${'<!doctype html><html><head><style>'.padEnd(900 * 1024, STYLE)}</style>`);
const END = '</head><body>An article</body></html>';
const WHOLE = Buffer.concat([START, Buffer.from(END)]);

const endsWith = (end, pauseMs) => (_, response) => {
  response.writeHead(200, { 'content-type': 'text/html' }).write(START);
  setTimeout(() => response.end(end), pauseMs);
};

/** Peak memory while many pages with very large heads are held, to be searched for terms. */
export const measureHeads = ({ profile }) =>
  withOwner(async (owner) => {
    const pages = { '/reserved': endsWith(`<meta name="robots" content="noai">${END}`, 0) };
    for (let n = 0; n < PAGES; n++) pages[`/${n}`] = endsWith(END, PAUSE_MS);
    const sites = await Promise.all(Array.from({ length: SITES }, () => startSite(owner, pages)));
    const proxy = await startProxy('goodguest', { profile, overrides: { use: ['ai-train'] } });

    const began = performance.now();
    const arrives = (_, n) =>
      ask(proxy.url, `${sites[n % SITES].url}/${n}`).then(
        ({ body }) => body.equals(WHOLE),
        () => false,
      );
    const arrivals = await Promise.all(Array.from({ length: PAGES }, arrives));
    const result = {
      asked: PAGES,
      arrived: arrivals.filter(Boolean).length,
      seconds: (performance.now() - began) / 1000,
      peakMegabytes: memoryOf(proxy.pid).peak,
    };

    const { code } = await ask(proxy.url, `${sites[0].url}/reserved`);
    assert.equal(code, 'usage-disallowed', 'A head was not read to its end');
    await proxy.stop();
    await checkHistory(proxy, PAGES + 1);
    return result;
  });
