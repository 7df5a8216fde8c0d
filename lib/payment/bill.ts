import { hash } from 'node:crypto';
import type { Quote } from '../audit/record.js';
import type { HttpResponse } from '../http/message.js';
import type { Receipt } from '../outbound/send.js';
import type { Permit } from '../policy/rule.js';
import { Refusal } from '../refusal/refusal.js';
import type { Purchase } from './caps.js';
import type { Charge, Reservation } from './ledger.js';
import { type Money, parseMoney } from './money.js';
import { crawlerErrorIn, parseCrawlerPrice, quoteOf } from './quote.js';
import type { Spending } from './spending.js';
import type { TokenOffer } from './tokens.js';

/** Who buys, and which page. */
export type Buyer = Pick<Purchase, 'requestId' | 'url' | 'host' | 'agent'>;

const ONCE_ONLY_PAYMENTS = ['purchase', 'subscription'];
const STATED_SUM = /^\s*([a-z]{3,5} +[\d.]{1,60})[\d.]*\s*$/i;

/** What a licence's offer costs; `undefined` if nothing. */
function purchaseOf(buyer: Buyer, offer: TokenOffer): Purchase | Refusal | undefined {
  const { payment, licenceUrl, server, resource, licenceText } = offer;
  const price = parseMoney(payment?.amount, payment?.currency);
  if (price?.micros) {
    const isOnceOnly = ONCE_ONLY_PAYMENTS.includes(payment?.type ?? '');
    // A file that is only indented anew offers the same licence.
    const terms = JSON.stringify([buyer.host, server, resource, licenceText.replace(/\s/g, '')]);
    return { ...buyer, ...price, scheme: 'rsl', licence: isOnceOnly ? hash('sha256', terms) : undefined };
  }
  // A subscription that names no sum is paid for at the licence server.
  if (!payment || price || payment.type === 'subscription') return undefined;
  const detail =
    "The site's licence charges for this page and does not say how much, so no budget could hold it.";
  return new Refusal('licence-payment', detail, { source: { url: licenceUrl }, payment });
}

/** What fetching a page would cost: the site's quote, and the prices of its licences' offers. */
export function purchasesFor(buyer: Buyer, offers: Permit['tokens'], quoted?: Money): Purchase[] | Refusal {
  const purchases: Purchase[] = quoted ? [{ ...buyer, ...quoted, scheme: 'pay-per-crawl' }] : [];
  for (const offer of offers) {
    const purchase = purchaseOf(buyer, offer);
    if (purchase instanceof Refusal) return purchase;
    if (purchase) purchases.push(purchase);
  }
  return purchases;
}

/** All that one request pays, over all its attempts. Whoever reserves must settle. */
export class Bill {
  readonly #spending: Spending;
  readonly #paid: (Purchase & Charge)[] = [];
  #reservations: Reservation[] = [];
  #receipt: Receipt | undefined;

  constructor(spending: Spending) {
    this.#spending = spending;
  }

  /** The present attempt pays for the page. */
  get isOpen(): boolean {
    return this.#reservations.length > 0;
  }

  /** What has been paid or offered so far; `undefined` if it comes to nothing. */
  get total(): Quote | undefined {
    const offered = this.#receipt?.isSent ? this.#reservations.map(({ payment }) => payment) : [];
    const payments: (Purchase & Charge)[] = [...this.#paid, ...offered].filter(({ micros }) => micros > 0);
    const last = payments.at(-1);
    if (!last) return undefined;
    const micros = payments.reduce((sum, payment) => sum + payment.micros, 0);
    const claimed = payments.find((payment) => payment.claimed)?.claimed;
    return { ...quoteOf(last.scheme, { micros, currency: last.currency }), ...(claimed && { claimed }) };
  }

  /** Reserves those of the purchases that are paid for by the page. */
  async reserve(purchases: readonly Purchase[]): Promise<Refusal | undefined> {
    for (const purchase of purchases.filter(({ licence }) => !licence)) {
      const reservation = await this.#spending.reserve(purchase);
      if (reservation instanceof Refusal) return reservation;
      if (reservation) this.#reservations.push(reservation);
    }
    return undefined;
  }

  /** Gets the token for an offer. A licence that is paid for once is booked with its first token. */
  async obtainToken(
    buyer: Buyer,
    offer: TokenOffer,
    getToken: () => Promise<string | Refusal>,
  ): Promise<string | Refusal> {
    const purchase = purchaseOf(buyer, offer);
    if (purchase instanceof Refusal || !purchase?.licence) return getToken();
    const { token, isPaid } = await this.#spending.buyLicence(purchase, getToken);
    if (isPaid) this.#paid.push(purchase);
    return token;
  }

  /** Call it after a wait, so that each payment counts for the day on which it is sent. */
  async renew(): Promise<Refusal | undefined> {
    const renewed = await Promise.all(this.#reservations.map((each) => this.#spending.renew(each)));
    this.#reservations = renewed.flatMap((each) => (each instanceof Refusal ? [] : (each ?? [])));
    return renewed.find((each) => each instanceof Refusal);
  }

  /** What is reserved counts as offered once this request has gone out. */
  offerWith(receipt: Receipt): void {
    this.#receipt = receipt;
  }

  /** Records what the attempt was charged, and returns whether that is anything. A lost answer counts in full. */
  async settle(response?: HttpResponse): Promise<boolean> {
    const charges = this.#reservations.map((reservation) => {
      const charge = this.#receipt?.isSent
        ? response && chargeIn(response, reservation.payment)
        : { micros: 0 };
      return { reservation, charge, paid: { ...reservation.payment, ...charge } };
    });
    this.#paid.push(...charges.map(({ paid }) => paid));
    [this.#reservations, this.#receipt] = [[], undefined];
    for (const { reservation, charge, paid } of charges) {
      if (charge) await this.#spending.settle(reservation, charge);
      const hasFailed = response !== undefined && crawlerErrorIn(response.headers) === 'PaymentFailed';
      if (paid.scheme === 'pay-per-crawl' && (hasFailed || (response && paid.micros > 0)))
        this.#spending.noteBilling(paid.host, hasFailed);
    }
    return charges.some(({ paid }) => paid.micros > 0);
  }
}

/** `undefined` if the response does not say. Errors and redirects are not billed, and no more than was offered. */
function chargeIn({ status, headers }: HttpResponse, offered: Purchase): Charge | undefined {
  const isSuccess = status < 300 || status === 304;
  if (offered.scheme === 'rsl') return { micros: isSuccess ? offered.micros : 0 };
  if (!headers.has('crawler-charged')) return isSuccess ? undefined : { micros: 0 };
  const stated = STATED_SUM.exec(headers.first('crawler-charged') ?? '')?.[1];
  if (!stated) return undefined;
  const charged = parseCrawlerPrice(stated);
  return charged?.currency === offered.currency && charged.micros <= offered.micros
    ? { micros: charged.micros }
    : { micros: offered.micros, claimed: stated };
}
