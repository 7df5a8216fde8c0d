import { randomUUID } from 'node:crypto';
import { Outage } from '../config/errors.js';
import type { Settings } from '../config/schema.js';
import { Refusal } from '../refusal/refusal.js';
import type { Store, StoreServer } from '../store/store.js';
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
import type { Charge, Ledger, Obstacle, Payment } from './ledger.js';
import { formatMicros } from './money.js';
import { dayKey, SharedLedger } from './shared-ledger.js';

/** A payment that is on disk and may be offered. It counts in full until it is settled. */
export interface Reservation {
  readonly payment: Payment;
  readonly id: string;
  readonly row: number;
}

interface LicenceOutcome {
  readonly token: string | Refusal;
  /** Present if the licence was booked just now. */
  readonly paid?: Purchase;
}

const CANNOT_RECORD = new Refusal(
  'store-unavailable',
  'The page costs money, and the payment cannot be recorded, so nothing is bought.',
  { retryAfter: 1 },
);
const PAYMENTS_LOST =
  "the replicas' store has lost some of today's payments, so nothing more is bought today (UTC)";
const MAKE_DURABLE =
  'Give Redis "appendonly yes" and "maxmemory-policy noeviction", or vouch for it with budget.storeIsDurable.';

const mayLosePayments = (cause: string): string => `the replicas' store could lose payments, since ${cause}`;

/** Holds payments to their caps: by the ledger for one state folder, and by the shared ledger for replicas. */
export class Spending {
  readonly #ledger: Ledger;
  readonly #server: StoreServer | undefined;
  readonly #shared: SharedLedger | undefined;
  readonly #warn: (line: string) => void;
  readonly #outage: Outage;
  /** The licences that this process has seen paid for, and those that it is buying. */
  readonly #licences = new Map<string, 'held' | Promise<unknown>>();
  #budgets: readonly Budget[] = [];
  #whyNotDurable: string | undefined;
  #billingFailure: string | undefined;
  #alerts: readonly string[] = [];
  #verifying: Promise<unknown> = Promise.resolve();
  #isVerifyQueued = false;

  constructor(ledger: Ledger, store: Store, warn: (line: string) => void) {
    this.#ledger = ledger;
    this.#server = store.server;
    this.#shared = store.server && new SharedLedger(store, store.server, ledger);
    this.#warn = warn;
    this.#outage = new Outage(`The ledger ${ledger.path}`, warn);
    if (this.#shared)
      store.watch((key) => (key === undefined || key.startsWith(dayKey(''))) && this.#verify());
  }

  configure(settings: Settings): void {
    this.#budgets = allBudgets(settings);
    this.#verify();
  }

  hasBudget(agent: string | undefined): boolean {
    return this.#budgetsOf(agent).length > 0;
  }

  /** What keeps the proxy from buying, in sentences for the operator. */
  get alerts(): string[] {
    const cause = this.#budgets.some((budget) => !this.#isVouchedFor(budget.agent)) && this.#whyNotDurable;
    return [
      cause && `Nothing is bought: ${mayLosePayments(cause)}. ${MAKE_DURABLE}`,
      this.#shared?.isLost(today()) && `Buying has stopped: ${PAYMENTS_LOST}.`,
      this.#billingFailure,
    ].filter((alert) => typeof alert === 'string');
  }

  /** Whether `reserve` would refuse just now. It buys nothing. */
  async refusalOf(purchase: Purchase): Promise<Refusal | undefined> {
    const result = await this.#attempt(() => this.#book(purchase, undefined));
    return result instanceof Refusal ? result : undefined;
  }

  /** Books a payment if every cap has room for it. It gives `undefined` for a licence that is already paid for. */
  reserve(purchase: Purchase): Promise<Reservation | Refusal | undefined> {
    return this.#attempt(() => this.#book(purchase, randomUUID()));
  }

  /** For a payment that has waited: it moves to the present day, or is given up if buying has stopped meanwhile. */
  async renew(reservation: Reservation): Promise<Reservation | Refusal | undefined> {
    const { payment } = reservation;
    const isSameDay = payment.day === today();
    const refusal = isSameDay ? await this.#attempt(() => this.#book(payment, undefined, [])) : undefined;
    if (isSameDay && !refusal) return reservation;
    await this.settle(reservation, { micros: 0 });
    return refusal ?? this.reserve(payment);
  }

  async settle({ payment, id, row }: Reservation, charge: Charge): Promise<void> {
    const { host, micros, currency, licence } = payment;
    if (charge.claimed) {
      const offered = `${currency} ${formatMicros(micros)}`;
      this.#warn(
        `${host} claims ${charge.claimed} for a page sold at ${offered}. Nothing more is bought there today.`,
      );
    }
    await this.#attempt(async () => {
      const hasNews = charge.micros !== micros || charge.claimed;
      const isKept = hasNews && (await this.#shared?.settle(id, payment, charge)) === false;
      // Other replicas take the licence as paid for, so no other ledger will ever show it.
      if (isKept && licence) return;
      await this.#ledger.transact(() => this.#ledger.settle(row, payment, charge));
    });
  }

  /** Gets a licence's token, and books its price the first time. */
  async buyLicence(
    licence: string,
    purchase: Purchase,
    getToken: () => Promise<string | Refusal>,
  ): Promise<LicenceOutcome> {
    // One at a time, so that the price is released if the licence server turns all of them down.
    for (let state; (state = this.#licences.get(licence)) instanceof Promise;) await state;
    if (this.#licences.has(licence)) return { token: await getToken() };

    const buying = this.#buyLicence(purchase, getToken);
    const forget = (): unknown => this.#licences.delete(licence);
    const note = ({ token }: LicenceOutcome): unknown =>
      token instanceof Refusal ? forget() : this.#licences.set(licence, 'held');
    this.#licences.set(licence, buying.then(note, forget));
    return buying;
  }

  /** Notes whether the operator's pay per crawl account could be billed for an offer. */
  noteBilling(host: string, hasFailed: boolean): void {
    this.#billingFailure = hasFailed
      ? `A payment failed: ${host} answered PaymentFailed. Check the billing of your pay per crawl account.`
      : undefined;
    this.#announce();
  }

  async close(): Promise<void> {
    this.#budgets = [];
    await this.#verifying;
    this.#ledger.close();
  }

  async #buyLicence(purchase: Purchase, getToken: () => Promise<string | Refusal>): Promise<LicenceOutcome> {
    const reservation = await this.reserve(purchase);
    if (reservation instanceof Refusal) return { token: reservation };
    const token = await getToken();
    if (!reservation) return { token };
    const paid = token instanceof Refusal ? undefined : purchase;
    await this.settle(reservation, { micros: paid?.micros ?? 0 });
    return { token, paid };
  }

  /** With no `id`, it only looks for an obstacle. */
  async #book(
    purchase: Purchase,
    id: string | undefined,
    caps = capsOf(purchase, this.#budgetsOf(purchase.agent)),
  ): Promise<Reservation | Refusal | undefined> {
    const shared = this.#shared;
    if (this.#ledger.holdsLicence(purchase)) return undefined;
    if (caps instanceof Refusal) return caps;
    const refusal = await this.#checkDurability(purchase);
    if (refusal) return refusal;

    const payment = { ...purchase, day: today(), isShared: shared !== undefined };
    const booked = await (shared
      ? this.#bookShared(shared, payment, caps, id)
      : this.#bookAlone(payment, caps, id));
    this.#announce();
    if (typeof booked !== 'object' || !('row' in booked)) return refusalAt(booked, purchase);
    this.#outage.end();
    return booked;
  }

  async #bookAlone(
    payment: Payment,
    caps: readonly Cap[],
    id?: string,
  ): Promise<Reservation | Obstacle | undefined> {
    const ledger = this.#ledger;
    if (!id) return ledger.obstacleTo(payment, caps);
    return ledger.transact(() => {
      const obstacle = ledger.obstacleTo(payment, caps);
      if (obstacle === 'licence-held') ledger.relyOnLicence(payment);
      return obstacle ?? { payment, id, row: ledger.add(payment) };
    });
  }

  async #bookShared(
    shared: SharedLedger,
    payment: Payment,
    caps: readonly Cap[],
    id?: string,
  ): Promise<Reservation | Obstacle | undefined> {
    try {
      const obstacle = await shared.book(payment, caps, id);
      if (obstacle || !id) return obstacle;
      return { payment, id, row: await this.#ledger.transact(() => this.#ledger.add(payment)) };
    } catch (error) {
      // A replica whose disk is full must not use up the others' budget.
      if (id) await shared.settle(id, payment, { micros: 0 });
      throw error;
    }
  }

  async #checkDurability(purchase: Purchase): Promise<Refusal | undefined> {
    if (!this.#server || this.#isVouchedFor(purchase.agent)) return undefined;
    const cause = await this.#askWhyNotDurable();
    if (cause === undefined) return CANNOT_RECORD;
    if (!cause) return undefined;
    const remedy = `Use another source, or tell the operator: ${MAKE_DURABLE}`;
    return refusePurchase(purchase, mayLosePayments(cause)).with({ remedy });
  }

  async #askWhyNotDurable(): Promise<string | false | undefined> {
    const cause = await this.#server?.whyNotDurable();
    if (cause !== undefined) this.#whyNotDurable = cause || undefined;
    this.#announce();
    return cause;
  }

  /** A replica follows the shared ledger even while it buys nothing, since it may be the only one left to see a loss. */
  #verify(): void {
    if (!this.#shared || this.#budgets.length === 0 || this.#isVerifyQueued) return;
    this.#isVerifyQueued = true;
    this.#verifying = this.#verifying.then(async () => {
      this.#isVerifyQueued = false;
      await this.#attempt(async () => this.#shared?.verify(today()));
      await this.#askWhyNotDurable();
    });
  }

  /** Warns of each alert when it begins. */
  #announce(): void {
    const { alerts } = this;
    for (const alert of alerts) if (!this.#alerts.includes(alert)) this.#warn(alert);
    this.#alerts = alerts;
  }

  #budgetsOf(agent: string | undefined): Budget[] {
    return this.#budgets.filter((budget) => budget.agent === undefined || budget.agent === agent);
  }

  #isVouchedFor(agent: string | undefined): boolean {
    return this.#budgetsOf(agent).some(({ storeIsDurable }) => storeIsDurable);
  }

  async #attempt<T>(work: () => Promise<T>): Promise<T | Refusal> {
    try {
      return await work();
    } catch (error) {
      this.#outage.begin(error);
      return CANNOT_RECORD;
    }
  }
}

function refusalAt(obstacle: Obstacle | undefined, purchase: Purchase): Refusal | undefined {
  switch (obstacle) {
    case undefined:
    case 'licence-held':
      return undefined;
    case 'store-unreachable':
      return CANNOT_RECORD;
    case 'payments-lost':
      return refuseUntilTomorrow(purchase, PAYMENTS_LOST);
    case 'host-overcharged':
      return refuseUntilTomorrow(
        purchase,
        'this host claimed more than it was offered for an earlier page today',
      );
    default:
      return refuseUntilTomorrow(
        purchase,
        `too little is left of today's ${formatMicros(obstacle.micros)} (${obstacle.setting})`,
      );
  }
}
