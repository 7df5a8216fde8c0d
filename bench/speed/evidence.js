// A fast proxy that skipped its work must not be measured as goodguest.
import assert from 'node:assert/strict';
import { open } from 'node:fs/promises';
import { verify } from 'web-bot-auth';
import { verifierFromJWK } from 'web-bot-auth/crypto';
import { CONNECTIONS } from './load.js';

const VERIFIED = 20;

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

/** The audit file has a line for each answer: a signed 200 under the site's licence, or robots.txt's refusal. */
export async function checkAudit(proxy, { refused }, { answers, drives }) {
  let [expected, others, example] = [0, 0, ''];
  for await (const line of (await open(proxy.auditFile)).readLines()) {
    const { url, outcome, status, code, keyId, licences } = JSON.parse(line);
    const isLicensed = new URL(url).hostname.endsWith('1');
    const isSignedPage =
      outcome === 'allowed' && status === 200 && keyId && (!isLicensed || licences?.length);
    if (refused ? code === 'robots-disallow' : isSignedPage) expected++;
    else [others, example] = [others + 1, line];
  }
  assert.ok(expected >= answers, `${answers} answers have ${expected} audit lines like them. ${example}`);
  // wrk hangs up on the requests that are under way when its time ends.
  assert.ok(others <= drives * CONNECTIONS, `${others} audit lines are like ${example}`);
}
