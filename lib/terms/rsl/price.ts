import { clip } from '../../refusal/refusal.js';
import { parseUrl } from '../path/target.js';
import type { Price } from './document.js';
import { type Element, find, textOf } from './xml.js';

const LONGEST_URL = 512;
const FREE_TYPES = ['free', 'attribution'];
// `inference` is RSL 0.9's name for `use`.
const PAID_TYPES = ['purchase', 'subscription', 'training', 'crawl', 'use', 'inference', 'contribution'];

/** What a `<payment>` asks, in known words and plain figures only. Whatever is not plainly free has a price. */
export function paymentPrice(element: Element): Price | undefined {
  const type = element.attributes.get('type') ?? '';
  const amounts = find(element, ['amount']);
  const charged = amounts.find((amount) => !/^[0.,]*$/.test(textOf(amount)));
  const isEmpty = type === '' && element.children.length === 0 && textOf(element) === '';
  if (isEmpty || (FREE_TYPES.includes(type) && !charged)) return undefined;

  const amount = charged ?? amounts[0];
  const url = urlIn(element, 'custom') ?? urlIn(element, 'standard');
  return {
    kind: 'payment',
    payment: {
      type: PAID_TYPES.find((known) => known === type.toLowerCase()),
      amount: amount && /^(?=.*\d)[\d.,]{1,24}$/.exec(textOf(amount).slice(0, 25))?.[0],
      currency: /^[a-z]{3}$/i.exec(amount?.attributes.get('currency') ?? '')?.[0].toUpperCase(),
      ...(url && { url }),
    },
  };
}

/** A licence server's token is needed even for a free licence, and so is its key for encrypted content. */
export function accessPrice({ attributes }: Element): Price | undefined {
  const server = attributes.get('server');
  const payment = { url: server && quotable(server) };
  if (!/^(false|0|)$/i.test(attributes.get('encrypted') ?? '')) return { kind: 'encrypted', payment };
  return server ? { kind: 'server', payment } : undefined;
}

export function urlIn(payment: Element, name: 'custom' | 'standard'): string | undefined {
  const [element] = find(payment, [name]);
  return element && quotable(textOf(element));
}

/** A URL that is safe to repeat in a refusal or a header; anything else is dropped. */
function quotable(written: string): string | undefined {
  const href = parseUrl(written.slice(0, LONGEST_URL))?.href.replace(/["<>\\`]/g, encodeURIComponent);
  return href && clip(href);
}
