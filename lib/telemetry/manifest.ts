import * as z from 'zod';
import { matchesHost } from '../config/hosts.js';
import { DAY_SECONDS, isUnavailable, type Kind, Unreadable } from '../gate/documents/kind.js';
import { parseJson } from '../terms/json.js';
import { parseUrl } from '../terms/path/target.js';

/** What the proxy needs of a Content Telemetry manifest. */
export interface Manifest {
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

const INVALID = new Unreadable('it is not a valid manifest for its host');

export const MANIFEST: Kind<Manifest> = {
  name: 'manifest',
  mediaType: 'application/json',
  foundSeconds: 3600,
  missingSeconds: DAY_SECONDS,
  weight: 2,
  isMissing: isUnavailable,
  usableDays: () => 7,
  parse({ text, url }) {
    const { data } = SCHEMA.safeParse(parseJson(text), { jitless: true });
    if (!data) return INVALID;
    const { hostname } = url.origin;
    const { id, keys, telemetry, domains } = data;
    const endpoint = telemetry && parseUrl(telemetry.endpoint);
    const isSound =
      parseUrl(id)?.origin.hostname === hostname &&
      new Set(keys.map((key) => key.id)).size === keys.length &&
      (!telemetry || endpoint?.origin.secure) &&
      (domains ?? []).every((domain) => domain === hostname || domain.endsWith(`.${hostname}`));
    return isSound ? { endpoint: endpoint?.href, domains } : INVALID;
  },
};

/** For a manifest at the registrable domain, which may list the hosts that it speaks for. */
export function speaksFor({ domains }: Manifest, hostname: string): boolean {
  return domains?.some((domain) => matchesHost(domain, hostname)) ?? true;
}
