import type { Use } from '../uses.js';
import type { Offer, Price } from './document.js';
import type { Cover } from './select.js';
import {
  isAdmitted,
  isExcluded,
  type Operator,
  type Party,
  prohibitionOf,
  speaksOf,
  tokenFor,
} from './tokens.js';

/** Who asks, and what it can do in return. */
export interface Licensee {
  readonly operator: Operator;
  /** Why a retrieval report cannot be sent there, as a clause; `undefined` if it can. */
  readonly cannotReport: (endpoint: string | undefined) => string | undefined;
}

/** Why a use is not licensed. */
export type Obstacle =
  | { readonly kind: 'prohibited'; readonly token: string }
  | { readonly kind: 'unlisted' }
  | { readonly kind: 'party'; readonly party: Party; readonly list: 'permits' | 'prohibits' }
  | { readonly kind: 'price'; readonly price: Price }
  | { readonly kind: 'reporting'; readonly reason: string };

const PARTIES = ['user', 'geo'] as const;

/** Of offers that all fail, the refusal tells of the one that comes nearest to being met. */
const NEARNESS = { prohibited: 0, unlisted: 0, party: 1, price: 2, reporting: 3 };

/**
 * The offer that grants a use under one cover, or what stands in the way; `undefined` if the cover has no say.
 * A narrower cover governs what it speaks of, and this one keeps the rest. With `dutiesReplaced`,
 * the page's own licence has set the price and the reporting.
 */
export function weigh(
  cover: Cover,
  use: Use,
  licensee: Licensee,
  dutiesReplaced: boolean,
): Offer | Obstacle | undefined {
  if (cover.offers.length === 0) return undefined;
  const parties = cover.narrower.length === 0 ? PARTIES : partiesLeftTo(cover);
  const candidates = offersFor(use, cover.offers);
  if (isOverridden(cover, (offer) => speaksOf(use, offer))) {
    const exclusions = candidates.map((offer) => exclusion(offer, parties, licensee.operator));
    return exclusions.every(Boolean) ? exclusions[0] : undefined;
  }

  // A prohibition in any one offer beats a permit in another.
  for (const offer of cover.offers) {
    const token = prohibitionOf(use, offer);
    if (token) return { kind: 'prohibited', token };
  }
  const isPriceReplaced = dutiesReplaced || isOverridden(cover, (offer) => offer.speaksOfPrice);
  let taken: Offer | undefined;
  let nearest: Obstacle = { kind: 'unlisted' };
  for (const offer of candidates) {
    const obstacle: Obstacle | undefined =
      exclusion(offer, parties, licensee.operator) ??
      restriction(offer, parties, licensee.operator) ??
      (offer.price && !isPriceReplaced ? { kind: 'price', price: offer.price } : undefined) ??
      (dutiesReplaced ? undefined : unmetDemand(offer, licensee));
    if (obstacle) nearest = NEARNESS[obstacle.kind] > NEARNESS[nearest.kind] ? obstacle : nearest;
    else if (!taken || burdenOf(offer) < burdenOf(taken)) taken = offer;
  }
  return taken ?? nearest;
}

/** An offer with no list of uses holds only for uses that no sibling lists. */
function offersFor(use: Use, offers: readonly Offer[]): Offer[] {
  const listing = offers.filter(({ permits }) => tokenFor(use, permits.usage));
  return listing.length > 0 ? listing : offers.filter(({ permits }) => !permits.usage);
}

function isOverridden({ narrower }: Cover, speaks: (offer: Offer) => boolean): boolean {
  return narrower.some(({ offers }) => offers.some(speaks));
}

function partiesLeftTo(cover: Cover): Party[] {
  return PARTIES.filter(
    (party) => !isOverridden(cover, ({ permits, prohibits }) => !!(permits[party] ?? prohibits[party])),
  );
}

function exclusion(
  { prohibits }: Offer,
  parties: readonly Party[],
  operator: Operator,
): Obstacle | undefined {
  const party = parties.find((party) => isExcluded(operator, party, prohibits[party]));
  return party && { kind: 'party', party, list: 'prohibits' };
}

function restriction(
  { permits }: Offer,
  parties: readonly Party[],
  operator: Operator,
): Obstacle | undefined {
  const party = parties.find((party) => !isAdmitted(operator, party, permits[party]));
  return party && { kind: 'party', party, list: 'permits' };
}

function unmetDemand({ demands }: Offer, { cannotReport }: Licensee): Obstacle | undefined {
  for (const { obstacle, endpoint } of demands) {
    const reason = obstacle ?? cannotReport(endpoint);
    if (reason) return { kind: 'reporting', reason };
  }
  return undefined;
}

/** Of offers that can be met, the one that asks least is taken, so that their order does not matter. */
function burdenOf({ demands, attribution }: Offer): number {
  return demands.length * 2 + Number(attribution);
}
