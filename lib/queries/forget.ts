import { Unreadable } from '../documents/kind.js';
import { siteOf } from '../documents/site.js';
import { type Origin, parseOrigin, type Target } from '../http/target.js';
import { findEndpoint, MANIFEST } from '../telemetry/manifest.js';
import { parseTypedUrl } from './check.js';
import type { Runtime } from '../pipeline/runtime.js';

/** As `forgetTerms`, and deletes the site's cached pages too. */
export async function forgetSite(runtime: Runtime, text: string): Promise<{ site: string } | undefined> {
  const forgotten = await forgetTerms(runtime, text);
  if (forgotten) await runtime.pageCache.forgetSite(forgotten.site);
  return forgotten;
}

/**
 * Has a site's terms fetched anew when they are next needed. `text` is a host or any URL on it; the result is
 * `undefined` if it is neither. The old copies still govern if the site then fails, and turns and pauses stay.
 */
export async function forgetTerms(runtime: Runtime, text: string): Promise<{ site: string } | undefined> {
  const { urlResolver } = runtime;
  const named = parseTypedUrl(text)?.origin;
  if (!named) return undefined;
  const site = siteOf(named);
  const origins = [false, true].flatMap((secure) => parseOrigin(secure, site) ?? []);

  await runtime.paidPages.forgetSite(site);
  const runtimes = runtime.all();
  const linked = runtimes.flatMap(({ gate }) => gate.forgetPages(site));
  for (const each of runtimes)
    for (const origin of origins) linked.push(...(await documentsOf(each, origin)));
  // A document on another host depends on that host's robots.txt and TLS too.
  const hosts = new Map([named, ...linked.map(({ origin }) => origin)].map((host) => [siteOf(host), host]));
  for (const { hostname } of hosts.values()) urlResolver.forgetFailure(hostname);
  await Promise.all(runtimes.map(({ documents }) => documents.expire(new Set(hosts.keys()))));
  return { site };
}

/** The licences and manifests that an origin is known to lead to. */
async function documentsOf({ documents }: Runtime, origin: Origin): Promise<Target[]> {
  const robots = await documents.recallRobots(origin);
  const licences = robots instanceof Unreadable ? undefined : robots?.value?.licences;
  const found = licences instanceof Unreadable ? [] : [...(licences ?? [])];
  await findEndpoint(origin, (url) => {
    found.push(url);
    return documents.recall(MANIFEST, url);
  });
  return found;
}
