import { DIRECTORY_PATH } from '../signature/base.js';
import { readKeySet } from '../signature/verify/key-set.js';
import { type Finding, finding } from './finding.js';
import type { Introduction } from './proxy.js';
import { causeOf, readJson } from './reading.js';

/** Whether a site that gets a signature from the proxy can find its key. */
export async function checkKey(proxy: Introduction | undefined, milliseconds: number): Promise<Finding> {
  if (!proxy) return finding('key', 'skip', 'There is no proxy to ask.');
  const { keyId, standing, agentUrl, signsPublicSites, refusesPublicSites, summary } = proxy;
  if (standing === 'revoked' || refusesPublicSites) return finding('key', 'fail', summary);
  if (!signsPublicSites) return finding('key', 'warn', summary);

  // On a closed network this is to be expected: the proxy never leads to itself or to its hub.
  const unreadable = (cause: string): Finding =>
    finding(
      'key',
      'warn',
      `The key ${keyId} (${standing}) cannot be looked up from here: ${cause}. From outside, run "goodguest directory ${agentUrl}".`,
    );
  const url = agentUrl + DIRECTORY_PATH;
  try {
    const response = await fetch(url, { redirect: 'manual', signal: AbortSignal.timeout(milliseconds) });
    const body = response.body && (await readJson(response.body));
    const refusal = response.headers.get('goodguest-refusal');
    if (refusal) return unreadable(`the proxy says ${refusal}`);
    const set = readKeySet(body);
    if (response.status !== 200 || set instanceof Error) {
      return finding('key', 'fail', `${url} answers with ${response.status} and no key directory.`);
    }
    const isListed = set.keys.some(({ thumbprint }) => thumbprint === keyId);
    const detail = `The key ${keyId} (${standing}) is ${isListed ? '' : 'not '}listed at ${agentUrl}.`;
    return finding('key', isListed ? 'ok' : 'fail', detail);
  } catch (error) {
    return unreadable(causeOf(error));
  }
}
