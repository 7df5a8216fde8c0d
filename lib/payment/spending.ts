import { randomUUID } from 'node:crypto';
import { Outage } from '../config/errors.js';
import type { Settings } from '../config/schema.js';
import { Refusal } from '../refusal/refusal.js';
import type { Store } from '../store/store.js';
import {
  allBudgets,
  type Budget,
  type Cap,
  capsOf,
  type Purchase,
  refusePurchase,
  refuseUntilTomorrow,
  today,
} from './caps.js';
import type { Charge, Ledger, Obstacle, Payment, Reservation } from './ledger.js';
import { formatMicros } from './money.js';
import { SharedLedger } from './shared-ledger.js';

const CANNOT_RECORD = new Refusal(
  'store-unavailable',
  'The page costs money, and the payment cannot be recorded, so nothing is bought.',
  { retryAfter: 1 },
);
const OVERCHARGED = 'this host claimed more than it was offered for an earlier page today';
const PAYMENTS_LOST =
  "the replicas' store has lost some of today's payments, so nothing more is bought today (UTC)";
const NOT_DURABLE = "the replicas' store could lose payments, since";
const MAKE_DURABLE =
  'Give Redis "appendonly yes" and "maxmemory-policy noeviction", or vouch for it with budget.storeIsDurable.';

/** Holds payments to their caps: by the ledger for one state folder, and by the shared ledger for replicas. */
export class Spending {
  readonly #ledger: Ledger;
  readonly #shared: SharedLedger | undefined;
  readonly #books: Ledger | SharedLedger;
  readonly #warn: (line: string) => void;
  readonly #outage: Outage;
  /** The licences that this process is buying. */
  readonly #buying = new Map<string, Promise<unknown>>();
  #budgets: readonly Budget[] = [];
  #billingFailure: string | undefined;
  #announced: readonly string[] = [];

  constructor(ledger: Ledger, store: Store, warn: (line: string) => void) {
    this.#ledger = ledger;
    this.#warn = warn;
    this.#outage = new Outage(`The ledger ${ledger.path}`, warn);
    this.#shared =
      store.server && new SharedLedger(store, store.server, ledger, (work) => this.#attempt(work));
    this.#books = this.#shared ?? ledger;
  }

  configure(settings: Settings): void {
    this.#budgets = allBudgets(settings);
    void this.#shared?.follow(this.#budgets.length > 0);
  }

  hasBudget(agent: string | undefined): boolean {
    return this.#budgetsOf(agent).length > 0;
  }

  /** What keeps the proxy from buying, in sentences for the operator. */
  get alerts(): string[] {
    const cause =
      this.#budgets.some(({ agent }) => !this.#isVouchedFor(agent)) && this.#shared?.whyNotDurable;
    return [
      cause && `Nothing is bought: ${NOT_DURABLE} ${cause}. ${MAKE_DURABLE}`,
      this.#shared?.isLost(today()) && `Buying has stopped: ${PAYMENTS_LOST}.`,
      this.#billingFailure,
    ].filter((alert) => typeof alert === 'string');
  }

  /** What `reserve` would book just now, or its refusal. It buys nothing. */
  preview(purchase: Purchase): Promise<Purchase | Refusal | undefined> {
    return this.#decide(
      purchase,
      async (payment, caps) => (await this.#books.obstacleTo(payment, caps)) ?? payment,
    );
  }

  /** Books a payment if every cap has room for it. It gives `undefined` for a licence that is already paid for. */
  reserve(purchase: Purchase): Promise<Reservation | Refusal | undefined> {
    return this.#decide(purchase, async (payment, caps) => {
      const booked = await this.#books.book(payment, caps);
      if (typeof booked !== 'string') this.#outage.end();
      return booked;
    });
  }

  /** For a payment that has waited: it moves to the present day, or is given up if buying has stopped meanwhile. */
  async renew(reservation: Reservation): Promise<Reservation | Refusal | undefined> {
    const { payment } = reservation;
    let refusal: Refusal | undefined;
    if (payment.day === today()) {
      // It already has its room under the caps.
      refusal = await this.#decide<never>(payment, async () => this.#books.obstacleTo(payment, []));
      if (!refusal) return reservation;
    }
    await this.settle(reservation, { micros: 0 });
    return refusal ?? this.reserve(payment);
  }

  async settle(reservation: Reservation, charge: Charge): Promise<void> {
    const { host, micros, currency } = reservation.payment;
    if (charge.claimed) {
      const offered = `${currency} ${formatMicros(micros)}`;
      this.#warn(
        `${host} claims ${charge.claimed} for a page sold at ${offered}. Nothing more is bought there today.`,
      );
    }
    await this.#attempt(() => this.#books.settle(reservation, charge));
  }

  /** Gets a licence's token, and books its price the first time. `isPaid` says whether this call did. */
  async buyLicence(
    purchase: Purchase,
    getToken: () => Promise<string | Refusal>,
  ): Promise<{ token: string | Refusal; isPaid?: boolean }> {
    const { licence = '' } = purchase;
    // One at a time, so that the price is released if the licence server turns all of them down.
    while (this.#buying.has(licence)) await this.#buying.get(licence);
    let finish = (): void => {};
    this.#buying.set(licence, new Promise<void>((resolve) => (finish = resolve)));
    try {
      const reservation = await this.reserve(purchase);
      const token = reservation instanceof Refusal ? reservation : await getToken();
      if (!reservation || reservation instanceof Refusal) return { token };
      const isPaid = !(token instanceof Refusal);
      await this.settle(reservation, { micros: isPaid ? purchase.micros : 0 });
      return { token, isPaid };
    } finally {
      this.#buying.delete(licence);
      finish();
    }
  }

  /** Notes whether the operator's pay per crawl account could be billed for an offer. */
  noteBilling(host: string, hasFailed: boolean): void {
    this.#billingFailure = hasFailed
      ? `A payment failed: ${host} answered PaymentFailed. Check the billing of your pay per crawl account.`
      : undefined;
    this.#announce();
  }

  async close(): Promise<void> {
    await this.#shared?.follow(false);
    this.#ledger.close();
  }

  /** Applies the settings to a purchase, and then has `ask` put it to the books. */
  #decide<T extends object>(
    purchase: Purchase,
    ask: (payment: Payment, caps: readonly Cap[]) => Promise<T | Obstacle | undefined>,
  ): Promise<T | Refusal | undefined> {
    return this.#attempt(async () => {
      if (this.#ledger.holdsLicence(purchase) || this.#shared?.holdsLicence(purchase)) return undefined;
      const caps = capsOf(purchase, this.#budgetsOf(purchase.agent));
      if (caps instanceof Refusal) return caps;
      const cause =
        this.#shared && !this.#isVouchedFor(purchase.agent) && (await this.#shared.checkDurability());
      if (this.#shared && cause === undefined) return CANNOT_RECORD;
      if (cause) {
        const remedy = `Use another source, or tell the operator: ${MAKE_DURABLE}`;
        return refusePurchase(purchase, `${NOT_DURABLE} ${cause}`).with({ remedy });
      }
      const isShared = this.#shared !== undefined;
      const answer = await ask({ ...purchase, id: randomUUID(), day: today(), isShared }, caps);
      return typeof answer === 'string' ? refusalAt(answer, purchase, caps) : answer;
    });
  }

  /** Runs work that may meet a failure of the ledger, or find something to alert the operator to. */
  async #attempt<T>(work: () => Promise<T>): Promise<T | Refusal> {
    try {
      return await work();
    } catch (error) {
      this.#outage.begin(error);
      return CANNOT_RECORD;
    } finally {
      this.#announce();
    }
  }

  #announce(): void {
    const { alerts } = this;
    for (const alert of alerts) if (!this.#announced.includes(alert)) this.#warn(alert);
    this.#announced = alerts;
  }

  #budgetsOf(agent: string | undefined): Budget[] {
    return this.#budgets.filter((budget) => budget.agent === undefined || budget.agent === agent);
  }

  #isVouchedFor(agent: string | undefined): boolean {
    return this.#budgetsOf(agent).some(({ storeIsDurable }) => storeIsDurable);
  }
}

function refusalAt(obstacle: Obstacle, purchase: Purchase, caps: readonly Cap[]): Refusal | undefined {
  if (obstacle === 'licence-held') return undefined;
  if (obstacle === 'payments-lost') return refuseUntilTomorrow(purchase, PAYMENTS_LOST);
  if (obstacle === 'host-overcharged') return refuseUntilTomorrow(purchase, OVERCHARGED);
  const cap = caps.find(({ scope }) => obstacle === `cap ${scope}`);
  return cap
    ? refuseUntilTomorrow(
        purchase,
        `too little is left of today's ${formatMicros(cap.micros)} (${cap.setting})`,
      )
    : CANNOT_RECORD;
}
