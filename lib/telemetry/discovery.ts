import type { Lookup } from '../gate/documents/cache.js';
import type { Soon } from '../store/soon.js';
import { parseOrigin, type Origin, type Target, targetAt } from '../terms/path/target.js';
import { type Manifest, speaksFor } from './manifest.js';

const MANIFEST_PATH = '/.well-known/content-telemetry.json';

/**
 * The endpoint that a site's manifest names. The page's own host is asked; if it has no manifest,
 * its registrable domain is, once. A public suffix never is.
 */
export async function findEndpoint(
  origin: Origin,
  look: (url: Target) => Soon<Lookup<Manifest> | undefined>,
): Promise<string | undefined> {
  const own = await look(targetAt(origin, MANIFEST_PATH));
  if (!own || !('value' in own)) return undefined;
  if (own.value) return own.value.endpoint;

  // The suffix list is large, and most proxies never need it.
  const { getDomain } = await import('tldts');
  const domain = getDomain(origin.hostname, { allowPrivateDomains: true });
  const apex = domain && domain !== origin.hostname ? parseOrigin(true, domain) : undefined;
  const above = apex && (await look(targetAt(apex, MANIFEST_PATH)));
  return above && 'value' in above && above.value && speaksFor(above.value, origin.hostname)
    ? above.value.endpoint
    : undefined;
}
