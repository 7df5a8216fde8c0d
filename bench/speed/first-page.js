import assert from 'node:assert/strict';
import { certificateFile } from '../../test/support/certificate.js';
import { closedAddress, startSite } from '../../test/support/site.js';
import { median } from '../support/figures.js';
import { withOwner } from '../support/owner.js';
import { start } from '../support/processes.js';
import { accessRules, FILES, robotsTxt } from './content.js';
import { checkHistory } from './evidence.js';
import { startProxy } from './proxies.js';
import { startRelay } from './relay.js';

const ROUND_TRIP_MS = 200;
/** TCP, TLS 1.3 and the request. */
const DIRECT_TRIPS = 3;
/** Take whichever key share curl sends. Node 24 ranks the groups, and may ask for a second ClientHello. */
const TLS = { ecdhCurve: 'X25519:P-256:P-384:P-521' };
const SITES = 5;
const PAGE = { headers: { 'content-type': 'text/html' }, body: FILES['page.html'] };
const RULES = robotsTxt(accessRules(20));

const licence = (usage) => ({
  headers: { 'content-type': 'application/rsl+xml' },
  body: `<rsl xmlns="https://rslstandard.org/rsl">
<content url="/"><license><permits type="usage">${usage}</permits></license></content></rsl>`,
});

const robotsAlone = () => ({ '/robots.txt': RULES });
const allTerms = (host) => ({
  '/robots.txt': `License: https://${host}/one.xml\nLicense: https://${host}/two.xml\n\n${RULES}`,
  '/one.xml': licence('ai-train'),
  '/two.xml': licence('ai-train search'),
  '/.well-known/tdmrep.json': {
    headers: { 'content-type': 'application/json' },
    body: JSON.stringify([{ location: '/', 'tdm-reservation': 0 }]),
  },
});

/** The first page of a distant site over TLS, by curl through the proxy and by curl going direct. */
export async function measureFirstPage({ profile }) {
  const robots = await withOwner((owner) => compare(owner, robotsAlone, 'ai-input'));
  // TDMRep is asked for only by an agent that mines.
  const terms = await withOwner((owner) => compare(owner, allTerms, 'ai-train', profile));
  return {
    robotsTrips: robots.moreTrips,
    robotsMs: robots.proxiedMs,
    robotsDirectMs: robots.directMs,
    termsTrips: terms.moreTrips,
    termsMs: terms.proxiedMs,
    termsDirectMs: terms.directMs,
  };
}

/** The medians over several sites, each new to one proxy. */
async function compare(owner, documentsOf, use, profile) {
  const [sites, connectTo] = [[], {}];
  for (let n = 0; n < SITES; n++) {
    const host = `new-${n}.site.test`;
    const site = await startSite(owner, { ...documentsOf(host), '/page': PAGE }, { tls: TLS });
    const relay = await startRelay(owner, site.port, ROUND_TRIP_MS);
    Object.assign(connectTo, { [`${host}:443`]: relay, [`${host}:80`]: await closedAddress() });
    sites.push({ host, site, relay });
  }
  const overrides = { use: [use], network: { connectTo } };
  const proxy = await startProxy('goodguest', { tls: true, profile, overrides });

  const [proxied, direct] = [[], []];
  for (const { host, site, relay } of sites) {
    proxied.push(await curlMs('--proxy', proxy.url, `http://${host}/page`));
    assert.deepEqual(site.targets().slice(0, -1).sort(), Object.keys(documentsOf(host)).sort());
    assert.equal(site.targets().at(-1), '/page', 'The page was asked for before its terms');
    assert.ok(site.last('/page').headers.signature, 'The request was not signed');
    direct.push(
      await curlMs(
        '--cacert',
        certificateFile,
        '--connect-to',
        `${host}:443:${relay}`,
        `https://${host}/page`,
      ),
    );
  }
  await proxy.stop();
  await checkHistory(proxy, SITES);
  assert.ok(Math.min(...direct) >= DIRECT_TRIPS * ROUND_TRIP_MS, 'The relay left out a round trip');
  const [proxiedMs, directMs] = [median(proxied), median(direct)];
  assert.ok(directMs < (DIRECT_TRIPS + 1) * ROUND_TRIP_MS, 'curl going direct took a round trip too many');
  return { proxiedMs, directMs, moreTrips: (proxiedMs - directMs) / ROUND_TRIP_MS };
}

/** By curl's own clock, which leaves out its start. */
async function curlMs(...args) {
  const flags = ['-q', '-sS', '--max-time', '30', '--write-out', '%{stderr}%{time_total}'];
  const { stdout, stderr } = await start('curl', [...flags, ...args], { env: { LC_ALL: 'C' } }).ended;
  assert.ok(stdout === PAGE.body, `curl did not get the page: ${stderr} ${stdout}`);
  return Number(stderr) * 1000;
}
