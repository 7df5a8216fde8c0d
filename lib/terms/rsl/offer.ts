import type { Lists, ListType, Offer, Price } from './document.js';
import { accessPrice, paymentPrice, urlIn } from './price.js';
import { readDemand } from './reporting.js';
import { type Element, find, textOf } from './xml.js';

/** AIPREF's labels turn up in licences. They count in a prohibition only: a slip grants nothing. */
const SLIPS = new Map([
  ['train-ai', 'ai-train'],
  ['ai-use', 'ai-input'],
]);

/** The offers of one `<content>` element. */
export function readOffers(content: Element): Offer[] {
  const access = accessPrice(content);
  const licences = find(content, 'license');
  // Terms that stand outside any <license> are read as a part of each, or as the only one.
  const stray = termsIn(content);
  const hasStray = stray.some((elements) => elements.length > 0);
  if (licences.length === 0) return hasStray || access ? [readOffer(stray, access)] : [];
  return licences.map((licence) => {
    const own = termsIn(licence);
    return readOffer(
      hasStray ? own.map((elements, index) => elements.concat(stray[index] ?? [])) : own,
      access,
    );
  });
}

function termsIn(parent: Element): Element[][] {
  return ['permits', 'prohibits', 'payment', 'reporting'].map((name) => find(parent, name, 'license'));
}

function readOffer(terms: Element[][], access: Price | undefined): Offer {
  const [permits = [], prohibits = [], payments = [], reporting = []] = terms;
  const paid = payments.map(paymentPrice).find(Boolean);
  return {
    permits: readLists(permits),
    prohibits: readLists(prohibits, SLIPS),
    price: paid ? { ...paid, payment: { ...access?.payment, ...paid.payment } } : access,
    speaksOfPrice: payments.length > 0 || access !== undefined,
    attribution: payments.some(({ attributes }) => attributes.get('type') === 'attribution'),
    standard: payments.map((payment) => urlIn(payment, 'standard')).find(Boolean),
    demands: reporting.map(readDemand),
  };
}

/** Repeated lists of one type add up. RSL 0.9 separated tokens with commas. */
function readLists(elements: readonly Element[], respellings?: ReadonlyMap<string, string>): Lists {
  const lists: Record<ListType, Set<string> | undefined> = {
    usage: undefined,
    user: undefined,
    geo: undefined,
  };
  for (const element of elements) {
    const type = element.attributes.get('type')?.toLowerCase() || 'usage';
    if (type !== 'usage' && type !== 'user' && type !== 'geo') continue;
    const list = (lists[type] ??= new Set());
    for (const token of textOf(element)
      .toLowerCase()
      .split(/[\s,;]+/)) {
      if (token) list.add(respellings?.get(token) ?? token);
    }
  }
  return lists;
}
