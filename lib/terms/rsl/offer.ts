import { parseUrl } from '../../http/target.js';
import { parseJson } from '../../http/text.js';
import { clip } from '../../refusal/refusal.js';
import type { NoteListener } from '../notes.js';
import type { Offer, Price, ReportingDemand } from './document.js';
import { readLists } from './lists.js';
import { find, textOf, type XmlElement } from './xml.js';

export const TERMS = ['permits', 'prohibits', 'payment', 'reporting'];

/** The offers of one `<content>` element. A server asks for its token even where there is no `<license>`. */
export function readOffers(content: XmlElement, note?: NoteListener): Offer[] {
  const access = accessPrice(content);
  const licences = find(content, ['license']);
  if (licences.length === 0 && access) return [readOffer([], access)];
  return licences.map((licence) => {
    const offer = readOffer(find(licence, TERMS), access, note);
    return offer.price && access?.kind === 'server'
      ? { ...offer, price: withToken(offer.price, content, licence) }
      : offer;
  });
}

function withToken({ kind, payment }: Price, { attributes }: XmlElement, licence: XmlElement): Price {
  const { type, amount, currency } = payment;
  const token = {
    server: attributes.get('server') ?? '',
    resource: attributes.get('url') ?? '',
    licenceText: licence.markup ?? '',
  };
  return {
    kind,
    payment,
    token: kind === 'payment' ? { ...token, payment: { type, amount, currency } } : token,
  };
}

/** The terms of a `<content>` element that stand outside any `<license>`. */
export function readStrayTerms(content: XmlElement, note?: NoteListener): Offer | undefined {
  const terms = find(content, [...TERMS, 'license']).filter(({ name }) => name !== 'license');
  for (const { line, name } of terms) note?.(line, 'outside-offer', name);
  return terms.length > 0 ? readOffer(terms, undefined, note) : undefined;
}

function readOffer(terms: readonly XmlElement[], access: Price | undefined, note?: NoteListener): Offer {
  const named = (name: string): XmlElement[] => terms.filter((term) => term.name === name);
  const payments = named('payment');
  const paid = payments.map((payment) => paymentPrice(payment, note)).find(Boolean);
  const { permits, prohibits } = readLists(
    terms.filter(({ name }) => name === 'permits' || name === 'prohibits'),
    note,
  );
  return {
    permits,
    prohibits,
    price: paid ? { ...paid, payment: { ...access?.payment, ...paid.payment } } : access,
    statesPrice: payments.length > 0 || access !== undefined,
    attribution: payments.some(({ attributes }) => attributes.get('type') === 'attribution'),
    standards: payments
      .flatMap((payment) => find(payment, ['standard']))
      .slice(0, MAX_STANDARDS)
      .flatMap((standard) => quotable(textOf(standard)) ?? []),
    demands: named('reporting').map(readDemand),
  };
}

const MAX_URL_LENGTH = 512;
const MAX_STANDARDS = 8;
const FREE_TYPES = ['free', 'attribution'];
// `inference` is RSL 0.9's name for `use`.
const PAID_TYPES = ['purchase', 'subscription', 'training', 'crawl', 'use', 'inference', 'contribution'];

/** What a `<payment>` asks, in known words and plain figures only. Whatever is not plainly free has a price. */
function paymentPrice(element: XmlElement, note: NoteListener | undefined): Price | undefined {
  const type = element.attributes.get('type') ?? '';
  const amounts = find(element, ['amount']);
  const charged = amounts.find((amount) => !/^[0.,]*$/.test(textOf(amount)));
  const isEmpty = type === '' && element.children.length === 0 && textOf(element) === '';
  if (isEmpty || (FREE_TYPES.includes(type) && !charged)) return undefined;

  const amount = charged ?? amounts[0];
  const url = urlIn(element, 'custom') ?? urlIn(element, 'standard');
  const payment = {
    type: PAID_TYPES.find((known) => known === type.toLowerCase()),
    amount: amount && /^(?=.*\d)[\d.,]{1,24}$/.exec(textOf(amount).slice(0, 25))?.[0],
    currency: /^[a-z]{3}$/i.exec(amount?.attributes.get('currency') ?? '')?.[0].toUpperCase(),
    ...(url && { url }),
  };
  if (note) {
    if (!payment.type)
      note(
        element.line,
        FREE_TYPES.includes(type) ? 'payment-free-with-amount' : 'payment-unknown-type',
        type,
      );
    if (amount && !(payment.amount && payment.currency))
      note(
        amount.line,
        'amount-invalid',
        `${textOf(amount)} ${amount.attributes.get('currency') ?? ''}`.trim(),
      );
  }
  return { kind: 'payment', payment };
}

/** A licence server's token is needed even for a free licence, and so is its key for encrypted content. */
function accessPrice({ attributes }: XmlElement): Price | undefined {
  const server = attributes.get('server');
  const payment = { url: server && quotable(server) };
  if (!/^(false|0|)$/i.test(attributes.get('encrypted') ?? '')) return { kind: 'encrypted', payment };
  return server ? { kind: 'server', payment } : undefined;
}

function urlIn(payment: XmlElement, name: 'custom' | 'standard'): string | undefined {
  const [element] = find(payment, [name]);
  return element && quotable(textOf(element));
}

/** A URL that is safe to repeat in a refusal or a header; anything else is dropped. */
export function quotable(written: string): string | undefined {
  const href = parseUrl(written.slice(0, MAX_URL_LENGTH))?.href.replace(/["<>\\`]/g, encodeURIComponent);
  return href && clip(href);
}

const SPUR = 'https://contenttelemetry.org/profiles/spur';

interface SpurSettings {
  readonly conformance_level?: unknown;
  readonly privacy_level?: unknown;
  readonly delivery?: unknown;
  readonly content_id_scheme?: unknown;
  readonly manifest?: unknown;
}

function readDemand(element: XmlElement): ReportingDemand {
  const { attributes } = element;
  const endpoint = attributes.get('endpoint') || undefined;
  const unmeetable = (whyUnmeetable: string): ReportingDemand => ({
    endpoint,
    manifest: undefined,
    whyUnmeetable,
  });
  if (attributes.get('type')?.toLowerCase() !== 'telemetry')
    return unmeetable('they are of a type other than telemetry');
  if (attributes.get('profile') !== SPUR) return unmeetable('they follow a profile other than SPUR');

  const settings = (parseJson(textOf(element)) ?? {}) as SpurSettings;
  const manifest = !endpoint && typeof settings.manifest === 'string' ? settings.manifest : undefined;
  return { endpoint, manifest, whyUnmeetable: whyUnmeetable(settings) };
}

/** A proxy sees that a page was retrieved, and nothing of what became of it. */
function whyUnmeetable(settings: SpurSettings): string | undefined {
  const { conformance_level: level, privacy_level: privacy = 'minimal', delivery = 'real_time' } = settings;
  if (level === 'grounding' || level === 'citation') {
    return `they must be at the ${level} level, and a proxy sees only retrieval`;
  }
  if (level !== 'retrieval') return 'the demand names no known conformance level';
  if (privacy !== 'minimal') return "they must disclose the agent's conversation, which a proxy does not see";
  if (delivery !== 'real_time' && delivery !== 'batch') return 'the demand names an unknown way of delivery';
  if (settings.content_id_scheme) return 'they must name pages by an identifier, and a proxy knows only URLs';
  return undefined;
}
