import { USER_KINDS, USES } from '../uses.js';
import type { Lists, ListType, Offer, Price } from './document.js';
import { accessPrice, paymentPrice, urlIn } from './price.js';
import { readDemand } from './reporting.js';
import { type Element, find, textOf } from './xml.js';

/** AIPREF's labels turn up in licences. They count in a prohibition only: a slip grants nothing. */
const SLIPS = new Map([
  ['train-ai', 'ai-train'],
  ['ai-use', 'ai-input'],
]);

/** The tokens that can bear on a decision. RSL 0.9 separated them with commas. */
const TOKENS = {
  usage: anyOf(['all', 'ai-all', ...USES, ...SLIPS.keys()]),
  user: anyOf(USER_KINDS),
  geo: anyOf(['[a-z]{2}']),
};

const NO_LISTS = { usage: undefined, user: undefined, geo: undefined };
const TERMS = ['permits', 'prohibits', 'payment', 'reporting'];

/** The offers of one `<content>` element. A server asks for its token even where there is no `<license>`. */
export function readOffers(content: Element): Offer[] {
  const access = accessPrice(content);
  const licences = find(content, ['license']);
  if (licences.length === 0 && access) return [readOffer([], access)];
  return licences.map((licence) => readOffer(find(licence, TERMS), access));
}

/** The terms of a `<content>` element that stand outside any `<license>`. */
export function readStrayTerms(content: Element): Offer | undefined {
  const terms = find(content, [...TERMS, 'license']).filter(({ name }) => name !== 'license');
  return terms.length > 0 ? readOffer(terms, undefined) : undefined;
}

function readOffer(terms: readonly Element[], access: Price | undefined): Offer {
  const named = (name: string): Element[] => terms.filter((term) => term.name === name);
  const payments = named('payment');
  const paid = payments.map(paymentPrice).find(Boolean);
  return {
    permits: readLists(named('permits')),
    prohibits: readLists(named('prohibits'), SLIPS),
    price: paid ? { ...paid, payment: { ...access?.payment, ...paid.payment } } : access,
    speaksOfPrice: payments.length > 0 || access !== undefined,
    attribution: payments.some(({ attributes }) => attributes.get('type') === 'attribution'),
    standard: payments.map((payment) => urlIn(payment, 'standard')).find(Boolean),
    demands: named('reporting').map(readDemand),
  };
}

function anyOf(tokens: readonly string[]): RegExp {
  return new RegExp(`(?<![^\\s,;])(?:${tokens.join('|')})(?![^\\s,;])`, 'g');
}

/** Repeated lists of one type add up. */
function readLists(elements: readonly Element[], respellings?: ReadonlyMap<string, string>): Lists {
  if (elements.length === 0) return NO_LISTS;
  const lists: Record<ListType, Set<string> | undefined> = { ...NO_LISTS };
  for (const element of elements) {
    const type = element.attributes.get('type')?.toLowerCase() || 'usage';
    if (type !== 'usage' && type !== 'user' && type !== 'geo') continue;
    const list = (lists[type] ??= new Set());
    for (const token of textOf(element).toLowerCase().match(TOKENS[type]) ?? []) {
      list.add(respellings?.get(token) ?? token);
    }
  }
  return lists;
}
