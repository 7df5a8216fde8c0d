// A fast proxy that skipped its work must not be measured as goodguest.
import assert from 'node:assert/strict';
import { open } from 'node:fs/promises';
import { verify } from 'web-bot-auth';
import { verifierFromJWK } from 'web-bot-auth/crypto';
import { ask } from '../../test/support/client.js';
import { goodguest } from '../../test/support/commands.js';
import { CONNECTIONS } from './load.js';

const VERIFIED = 20;
const LAST_RULE_PATH = '/private/last-rule';

/** No signature that the site logged came twice, and a spread of them passes another project's verifier. */
export async function checkSignatures(proxy, logged) {
  assert.ok(logged.length > 0, 'The site saw no signature');
  assert.equal(
    new Set(logged.map(({ signature }) => signature)).size,
    logged.length,
    'A signature was reused',
  );
  const { keys } = await (
    await fetch(`${proxy.identityUrl}/.well-known/http-message-signatures-directory`)
  ).json();
  const verifier = await verifierFromJWK(keys[0]);
  for (let n = 0; n < VERIFIED; n++) {
    const { url, ...headers } = logged[Math.floor((n * logged.length) / VERIFIED)];
    await verify(new Request(url, { headers }), verifier);
  }
}

/** The last rule of the site's robots.txt binds, so the whole file was read. */
export async function checkLastRule(proxy, url) {
  const { code } = await ask(proxy.url, new URL(LAST_RULE_PATH, url).href);
  assert.equal(code, 'robots-disallow', 'The last rule of robots.txt was not obeyed');
}

/**
 * The audit file has a line for each answer: a 200 under the site's licence, signed or from the cache, or
 * robots.txt's refusal. Returns the number of lines.
 */
export async function checkAudit(proxy, { refused, cached }, { answers, drives }) {
  let [lines, expected, others, example] = [0, 0, 0, ''];
  for await (const line of (await open(proxy.auditFile)).readLines()) {
    const { url, outcome, status, code, keyId, cache, licences } = JSON.parse(line);
    lines++;
    if (url.endsWith(LAST_RULE_PATH)) continue;
    const isLicensed = new URL(url).hostname.endsWith('1');
    const isAccountedFor = keyId || (cached && cache === 'hit');
    const isPage =
      outcome === 'allowed' && status === 200 && isAccountedFor && (!isLicensed || licences?.length);
    if (refused ? code === 'robots-disallow' : isPage) expected++;
    else [others, example] = [others + 1, line];
  }
  assert.ok(expected >= answers, `${answers} answers have ${expected} audit lines like them. ${example}`);
  // wrk hangs up on the requests that are under way when its time ends.
  assert.ok(others <= drives * CONNECTIONS, `${others} audit lines are like ${example}`);
  return lines;
}

/** `goodguest log` finds as many requests in the history of a proxy that has ended as it was sent. */
export async function checkHistory({ configFile }, requests) {
  const { stdout, stderr } = await goodguest(['log', '--by', 'code', '--json', '--config', configFile]);
  const kept = requestsIn(stdout);
  assert.equal(kept, requests, `The history holds ${kept} of ${requests} requests. ${stderr}`);
}

/** The total of what `goodguest log --by … --json` printed. */
export function requestsIn(sums) {
  const rows = sums.split('\n').slice(0, -1);
  return rows.reduce((total, row) => total + JSON.parse(row).requests, 0);
}
