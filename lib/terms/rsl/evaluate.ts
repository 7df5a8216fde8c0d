import type { Use, UserKind } from '../uses.js';
import type { Offer, Price, TokenRequest } from './document.js';
import type { ScopeMatch } from './select.js';

/** Who asks, and what it can do in return. */
export interface Licensee {
  readonly operator: Operator;
  /** Why a retrieval report cannot be sent there, as a clause; `undefined` if it can. */
  readonly cannotReport: (endpoint: string | undefined) => string | undefined;
  readonly entitlements?: Entitlements | undefined;
}

/** What the operator holds that can meet a price at this site. Neither lifts any other term. */
export interface Entitlements {
  /** The uses that an account with the publisher covers. */
  readonly accountUses: readonly Use[];
  /** Whether there are credentials for a licence server, by its URL as the licence writes it. */
  hasServer(server: string): boolean;
}

/** An offer that can be met, and what meets its price. */
export interface Choice {
  readonly offer: Offer;
  readonly means: 'free' | 'account' | TokenRequest;
}

/** Why a use is not licensed. */
export type Denial =
  | { readonly kind: 'prohibited'; readonly token: string }
  | { readonly kind: 'unlisted' }
  | { readonly kind: 'party'; readonly party: Party; readonly list: 'permits' | 'prohibits' }
  | { readonly kind: 'price'; readonly price: Price }
  | { readonly kind: 'reporting'; readonly reason: string };

const PARTIES = ['user', 'geo'] as const;

/** Of offers that all fail, the refusal describes the one that comes nearest to being met. */
const NEARNESS = { prohibited: 0, unlisted: 0, party: 1, price: 2, reporting: 3 };

/**
 * The offer that grants a use under one matching scope, or why none does; `undefined` if the scope does not
 * decide this use. A narrower scope decides the uses that it names, and this one decides the others.
 * With `dutiesReplaced`, the page's own licence has set the price and the reporting.
 */
export function evaluateOffers(
  scope: ScopeMatch,
  use: Use,
  licensee: Licensee,
  dutiesReplaced: boolean,
): Choice | Denial | undefined {
  if (scope.offers.length === 0) return undefined;
  const parties = scope.narrower.length === 0 ? PARTIES : partiesLeftTo(scope);
  const candidates = offersFor(use, scope.offers);
  if (isOverridden(scope, (offer) => decidesUse(use, offer))) {
    const exclusions = candidates.map((offer) => exclusion(offer, parties, licensee.operator));
    return exclusions.every(Boolean) ? exclusions[0] : undefined;
  }

  // A prohibition in any one offer beats a permit in another.
  for (const offer of scope.offers) {
    const token = prohibitionOf(use, offer);
    if (token) return { kind: 'prohibited', token };
  }
  const isPriceReplaced = dutiesReplaced || isOverridden(scope, (offer) => offer.statesPrice);
  let taken: Choice | undefined;
  let nearest: Denial = { kind: 'unlisted' };
  for (const offer of candidates) {
    const price = isPriceReplaced ? undefined : offer.price;
    const means = price ? meansFor(price, use, licensee) : 'free';
    const denial: Denial | undefined =
      exclusion(offer, parties, licensee.operator) ??
      restriction(offer, parties, licensee.operator) ??
      (price && !means ? { kind: 'price', price } : undefined) ??
      (dutiesReplaced ? undefined : unmetDemand(offer, licensee));
    if (denial) nearest = NEARNESS[denial.kind] > NEARNESS[nearest.kind] ? denial : nearest;
    else if (means && (!taken || asksLess({ offer, means }, taken))) taken = { offer, means };
  }
  return taken ?? nearest;
}

/** An offer with no list of uses holds only for uses that no sibling lists. */
function offersFor(use: Use, offers: readonly Offer[]): Offer[] {
  const listing = offers.filter(({ permits }) => tokenFor(use, permits.usage));
  return listing.length > 0 ? listing : offers.filter(({ permits }) => !permits.usage);
}

function isOverridden({ narrower }: ScopeMatch, isRelevant: (offer: Offer) => boolean): boolean {
  return narrower.some(({ offers }) => offers.some(isRelevant));
}

function partiesLeftTo(scope: ScopeMatch): Party[] {
  return PARTIES.filter(
    (party) => !isOverridden(scope, ({ permits, prohibits }) => !!(permits[party] ?? prohibits[party])),
  );
}

function exclusion(offer: Offer, parties: readonly Party[], operator: Operator): Denial | undefined {
  const party = parties.find((party) => isExcluded(operator, party, offer));
  return party && { kind: 'party', party, list: 'prohibits' };
}

function restriction({ permits }: Offer, parties: readonly Party[], operator: Operator): Denial | undefined {
  const party = parties.find((party) => !isAdmitted(operator, party, permits[party]));
  return party && { kind: 'party', party, list: 'permits' };
}

function unmetDemand({ demands }: Offer, { cannotReport }: Licensee): Denial | undefined {
  for (const { whyUnmeetable, endpoint } of demands) {
    const reason = whyUnmeetable ?? cannotReport(endpoint);
    if (reason) return { kind: 'reporting', reason };
  }
  return undefined;
}

function meansFor({ token }: Price, use: Use, { entitlements }: Licensee): Choice['means'] | undefined {
  if (entitlements?.accountUses.includes(use)) return 'account';
  return token && entitlements?.hasServer(token.server) ? token : undefined;
}

/** Of offers that can be met, the one that asks least is taken, so that their order does not matter. */
function asksLess(one: Choice, other: Choice): boolean {
  const [cost, otherCost] = [costOf(one), costOf(other)];
  return cost === otherCost ? dutiesOf(one.offer) < dutiesOf(other.offer) : cost < otherCost;
}

/** Only for ranking: a free offer, an account, a free token, then tokens by their amount, unstated ones last. */
function costOf({ means }: Choice): number {
  if (means === 'free') return -3;
  if (means === 'account') return -2;
  if (!means.payment) return -1;
  const amount = Number(means.payment.amount);
  return Number.isNaN(amount) ? Infinity : amount;
}

function dutiesOf({ demands, attribution }: Offer): number {
  return demands.length * 2 + Number(attribution);
}

/** Who and where the operator has declared itself to be. */
export interface Operator {
  readonly user: readonly UserKind[];
  readonly geo?: string | undefined;
}

export type Party = 'user' | 'geo';

const EU = 'at be bg cy cz de dk ee es fi fr gr hr hu ie it lt lu lv mt nl pl pt ro se si sk'.split(' ');

/** The token of a usage list that covers a use, nearest first. `search` is not under `ai-all`. */
function tokenFor(use: Use, list: ReadonlySet<string> | undefined): string | undefined {
  if (!list) return undefined;
  if (list.has(use)) return use;
  if (use !== 'search' && list.has('ai-all')) return 'ai-all';
  return list.has('all') ? 'all' : undefined;
}

/** The token by which an offer prohibits a use. Publishers write `prohibits all` for "all else". */
function prohibitionOf(use: Use, { permits, prohibits }: Offer): string | undefined {
  const token = tokenFor(use, prohibits.usage);
  const isExcepted = token === 'all' && (tokenFor(use, permits.usage) ?? 'all') !== 'all';
  return isExcepted ? undefined : token;
}

/** `permits` is a closed list, so an offer that has one decides every use. */
function decidesUse(use: Use, offer: Offer): boolean {
  return offer.permits.usage !== undefined || tokenFor(use, offer.prohibits.usage) !== undefined;
}

/** Whether the operator is surely within a `permits` list, if there is one. */
function isAdmitted(operator: Operator, party: Party, list: ReadonlySet<string> | undefined): boolean {
  return !list || list.has('all') || namesOf(operator, party).some((name) => list.has(name));
}

/** Whether the operator may be within a `prohibits` list, as one that has not said who it is may be. */
function isExcluded(operator: Operator, party: Party, { permits, prohibits }: Offer): boolean {
  const list = prohibits[party];
  if (!list?.size) return false;
  // As with uses, `all` is "all else" beside a list of those who are permitted.
  if (list.has('all') && !namesOf(operator, party).some((name) => permits[party]?.has(name))) return true;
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
