import type { Use, UserKind } from '../uses.js';
import type { Offer } from './document.js';

/** Who and where the operator has declared itself to be. */
export interface Operator {
  readonly user: readonly UserKind[];
  readonly geo?: string | undefined;
}

export type Party = 'user' | 'geo';

const EU = 'at be bg cy cz de dk ee es fi fr gr hr hu ie it lt lu lv mt nl pl pt ro se si sk'.split(' ');

/** The token of a usage list that covers a use, nearest first. `search` is not under `ai-all`. */
export function tokenFor(use: Use, list: ReadonlySet<string> | undefined): string | undefined {
  if (!list) return undefined;
  if (list.has(use)) return use;
  if (use !== 'search' && list.has('ai-all')) return 'ai-all';
  return list.has('all') ? 'all' : undefined;
}

/** The token by which an offer prohibits a use. Publishers write `prohibits all` for "all else". */
export function prohibitionOf(use: Use, { permits, prohibits }: Offer): string | undefined {
  const token = tokenFor(use, prohibits.usage);
  const isExcepted = token === 'all' && (tokenFor(use, permits.usage) ?? 'all') !== 'all';
  return isExcepted ? undefined : token;
}

/** `permits` is a closed list, so an offer that has one speaks of every use. */
export function speaksOf(use: Use, offer: Offer): boolean {
  return offer.permits.usage !== undefined || tokenFor(use, offer.prohibits.usage) !== undefined;
}

/** Whether the operator is surely within a `permits` list, if there is one. */
export function isAdmitted(operator: Operator, party: Party, list: ReadonlySet<string> | undefined): boolean {
  return !list || namesOf(operator, party).some((name) => list.has(name));
}

/** Whether the operator may be within a `prohibits` list, as one that has not said who it is may be. */
export function isExcluded(operator: Operator, party: Party, list: ReadonlySet<string> | undefined): boolean {
  if (!list?.size) return false;
  const names = party === 'geo' && operator.geo === 'EU' ? ['eu', ...EU] : namesOf(operator, party);
  return names.length === 0 || names.some((name) => list.has(name));
}

function namesOf({ user, geo }: Operator, party: Party): readonly string[] {
  if (party === 'user') return user;
  const country = geo?.toLowerCase();
  if (!country) return [];
  // UK is no ISO 3166 code, but it is what people write.
  if (country === 'gb' || country === 'uk') return ['gb', 'uk'];
  return EU.includes(country) ? [country, 'eu'] : [country];
}
