import type * as Tldts from 'tldts';
import * as z from 'zod';
import { matchesHost } from '../config/hosts.js';
import { lazyPackage } from '../config/package.js';
import type { Lookup } from '../documents/cache.js';
import { DAY_SECONDS, isUnavailable, type Kind, Unreadable } from '../documents/kind.js';
import { type Origin, parseOrigin, parseUrl, type Target, targetAt } from '../http/target.js';
import { parseJson } from '../http/text.js';
import { Refusal } from '../refusal/refusal.js';

/** What the proxy needs of a Content Telemetry manifest. */
export interface Manifest {
  /** An agent's manifest names where that agent's own events go, which is not a publisher's inbox. */
  readonly isPublishers: boolean;
  readonly endpoint: string | undefined;
  /** The hosts that it speaks for, if it says. */
  readonly domains: readonly string[] | undefined;
}

// Content Telemetry 1.0 §8. Unknown fields are tolerated (§8.7).
const SCHEMA = z.object({
  schema_version: z.string().regex(/^1\.\d+/),
  id: z.string(),
  roles: z.array(z.string()).min(1),
  operator: z.object({ name: z.string() }),
  telemetry: z.object({ endpoint: z.string() }).optional(),
  keys: z.array(z.object({ id: z.string() })).default([]),
  domains: z.array(z.string().toLowerCase()).optional(),
});

export const INVALID = new Unreadable('it is not a valid manifest for its host');
const NOT_PUBLISHERS: Manifest = { isPublishers: false, endpoint: undefined, domains: undefined };

export const MANIFEST: Kind<Manifest> = {
  name: 'manifest',
  mediaType: 'application/json',
  foundSeconds: 3600,
  missingSeconds: DAY_SECONDS,
  weight: 2,
  isMissing: isUnavailable,
  usableDays: () => 7,
  parse({ text, url }) {
    // Many sites answer every path with a page.
    if (/^\s*(?:<|$)/.test(text)) return NOT_PUBLISHERS;
    const { data } = SCHEMA.safeParse(parseJson(text), { jitless: true });
    if (!data) return INVALID;
    const { hostname } = url.origin;
    const { id, roles, keys, telemetry, domains } = data;
    if (roles.every((role) => role.toLowerCase() === 'agent')) return NOT_PUBLISHERS;
    const endpoint = telemetry && parseUrl(telemetry.endpoint);
    const isSound =
      parseUrl(id)?.origin.hostname === hostname &&
      new Set(keys.map((key) => key.id)).size === keys.length &&
      (!telemetry || endpoint?.origin.secure) &&
      (domains ?? []).every((domain) => domain === hostname || domain.endsWith(`.${hostname}`));
    return isSound ? { isPublishers: true, endpoint: endpoint?.href, domains } : INVALID;
  },
};

/** For a manifest at the registrable domain, which may list the hosts that it speaks for. */
function speaksFor({ domains }: Manifest, hostname: string): boolean {
  return domains?.some((domain) => matchesHost(domain, hostname)) ?? true;
}

// The suffix list is large, and most proxies never need it.
const loadTldts = lazyPackage<typeof Tldts>('tldts');
const MANIFEST_PATH = '/.well-known/content-telemetry.json';

/** An endpoint; or why a manifest that may name one cannot be had; or `undefined` if none is named. */
export type Finding = string | Unreadable | Refusal | undefined;

type GetManifest = (url: Target) => Promise<Lookup<Manifest> | undefined>;

/**
 * The endpoint that a site's manifest names. The page's own host is asked; if it has no publisher's manifest,
 * its registrable domain is, once. A public suffix never is.
 */
export async function findEndpoint(origin: Origin, look: GetManifest): Promise<Finding> {
  const own = await look(targetAt(origin, MANIFEST_PATH));
  if (!own || isFailure(own) || own.value?.isPublishers) return endpointIn(own);

  const domain = loadTldts().getDomain(origin.hostname, { allowPrivateDomains: true });
  const apex = domain && domain !== origin.hostname ? parseOrigin(true, domain) : undefined;
  const above = apex ? await look(targetAt(apex, MANIFEST_PATH)) : undefined;
  const isForOthers = above && !isFailure(above) && above.value && !speaksFor(above.value, origin.hostname);
  return isForOthers ? undefined : endpointIn(above);
}

export function endpointIn(found: Lookup<Manifest> | undefined): Finding {
  return !found || isFailure(found) ? found : found.value?.endpoint;
}

function isFailure(found: Lookup<Manifest>): found is Unreadable | Refusal {
  return found instanceof Unreadable || found instanceof Refusal;
}
