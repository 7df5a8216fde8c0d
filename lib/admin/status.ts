import { type Activity, MOST_MINUTES } from '../audit/activity.js';
import type { Settings } from '../config/schema.js';
import { VERSION } from '../config/version.js';
import { USES } from '../terms/uses.js';
import { json, problem, type Reply } from './reply.js';

export interface IdentityStatus {
  readonly keyId: string | undefined;
  readonly standing: string;
  /** Why the hub revoked the key. */
  readonly reason?: string;
  readonly agentUrl: string | undefined;
  readonly signsPublicSites: boolean;
  readonly refusesPublicSites: boolean;
  /** One sentence on what is signed. */
  readonly summary: string;
}

export interface StatusSources {
  readonly settings: () => Settings;
  readonly identity: () => IdentityStatus;
  readonly activity: Activity;
}

const DEFAULT_MINUTES = 10;

/** What the status page shows. Fields are picked one by one: settings hold passwords. */
export function answerStatus(sources: StatusSources, query: URLSearchParams): Reply {
  const minutes = Number(query.get('minutes') ?? DEFAULT_MINUTES);
  if (!Number.isInteger(minutes) || minutes < 1 || minutes > MOST_MINUTES) {
    return problem(400, `The parameter minutes takes a whole number from 1 to ${MOST_MINUTES}.`);
  }
  const { identity, use, rules } = sources.settings();
  const { keyId, standing, reason, agentUrl, signsPublicSites, refusesPublicSites, summary } =
    sources.identity();
  return json({
    version: VERSION,
    productToken: identity.productToken,
    use,
    knownUses: USES,
    rulesMode: rules.mode,
    identity: { keyId, standing, reason, agentUrl, signsPublicSites, refusesPublicSites, summary },
    ...sources.activity.snapshot(minutes),
  });
}
