import { randomUUID } from 'node:crypto';
import type { Store, StoreServer } from '../store/store.js';
import { type Cap, type Purchase, scopesOf, today } from './caps.js';
import type { Charge, Checkpoint, Ledger, Obstacle, Payment, Reservation } from './ledger.js';
import { BOOK, SETTLE, VERIFY } from './shared-ledger-scripts.js';

/** What one ledger had spent in a scope before the shared ledger counted its payments. */
interface EarlierTotal {
  readonly ledger: string;
  readonly scope: string;
  readonly micros: number;
}

/** Runs work in the background, and reports a failure. */
type Supervisor = (work: () => Promise<void>) => Promise<unknown>;

const DAY_PREFIX = 'payments:';
/** The checkpoint of a lost day. No entry has its name, so the day stays lost even if the mark is lost too. */
const LOST: Checkpoint = { position: Number.MAX_SAFE_INTEGER, entry: 'lost' };

/** Books payments in the store that replicas share, and then in this replica's ledger. It throws if that one fails. */
export class SharedLedger {
  /** Why the store may lose payments, as it last answered. */
  whyNotDurable: string | false = false;
  readonly #store: Store;
  readonly #server: StoreServer;
  readonly #ledger: Ledger;
  readonly #supervise: Supervisor;
  /** The licences that other replicas have paid for. */
  readonly #licences = new Set<string | undefined>();
  /** The latest checkpoint, which the local ledger may not have yet. */
  #seen: (Checkpoint & { readonly day: string }) | undefined;
  #hasJoined = false;
  #isFollowing = false;
  #isVerifyQueued = false;
  #verifying: Promise<unknown> = Promise.resolve();

  constructor(store: Store, server: StoreServer, ledger: Ledger, supervise: Supervisor) {
    this.#store = store;
    this.#server = server;
    this.#ledger = ledger;
    this.#supervise = supervise;
    store.watch((key) => (key === undefined || key.startsWith(DAY_PREFIX)) && this.#verify());
  }

  /** A replica with a budget follows the others' payments, since it may be the only one left to see their loss. */
  async follow(isOn: boolean): Promise<void> {
    this.#isFollowing = isOn;
    this.#verify();
    await this.#verifying;
  }

  isLost(day: string): boolean {
    return this.#seen?.day === day && this.#seen.entry === LOST.entry;
  }

  holdsLicence({ licence }: Purchase): boolean {
    return this.#licences.has(licence);
  }

  /** Asks anew, since a server can be reconfigured as it runs. It gives `undefined` if there is no answer. */
  async checkDurability(): Promise<string | false | undefined> {
    const cause = await this.#server.whyNotDurable();
    this.whyNotDurable = cause ?? this.whyNotDurable;
    return cause;
  }

  obstacleTo(payment: Payment, caps: readonly Cap[]): Promise<Obstacle | undefined> {
    return this.#book(payment, caps, undefined);
  }

  async book(payment: Payment, caps: readonly Cap[]): Promise<Reservation | Obstacle> {
    try {
      const obstacle = await this.#book(payment, caps, payment.id);
      if (obstacle === 'licence-held') this.#licences.add(payment.licence);
      return obstacle ?? (await this.#ledger.add(payment));
    } catch (error) {
      // A replica whose disk is full must not use up the others' budget.
      await this.#refund(payment, { micros: 0 });
      throw error;
    }
  }

  async settle(reservation: Reservation, charge: Charge): Promise<void> {
    const { payment } = reservation;
    const isAsBooked = charge.micros === payment.micros && !charge.claimed;
    const isAccepted = isAsBooked || (await this.#refund(payment, charge));
    // Other replicas take a licence that could not be released as paid for, so it must stay in this ledger.
    if (isAccepted || !payment.licence) await this.#ledger.settle(reservation, charge);
  }

  async #book(payment: Payment, caps: readonly Cap[], id: string | undefined): Promise<Obstacle | undefined> {
    // The store may have been down when this replica met the claim.
    if (this.#ledger.isOvercharged(payment)) return 'host-overcharged';
    // Another replica may know of a loss that this one cannot see.
    await this.#server.awaitReplicas();
    const { host, micros } = payment;
    const input = { id, host, micros, caps, scopes: scopesOf(payment) };
    const result = await this.#run(BOOK, payment, input, await this.#totalsOfOldFormat(payment.day, caps));
    return result === 'done' ? undefined : (result as Obstacle);
  }

  /** It returns false if the payment still counts in full. */
  async #refund(payment: Payment, { micros, claimed }: Charge): Promise<boolean> {
    const { id, host } = payment;
    const input = { id, host, refund: payment.micros - micros, claimed, scopes: scopesOf(payment) };
    return (await this.#run(SETTLE, payment, input)) === 'done';
  }

  /** Looks for a loss, and moves the checkpoint on. Calls that come while one waits are joined. */
  #verify(): void {
    if (!this.#isFollowing || this.#isVerifyQueued) return;
    this.#isVerifyQueued = true;
    const verify = async (): Promise<void> => {
      this.#isVerifyQueued = false;
      await Promise.all([this.checkDurability(), this.#run(VERIFY, { day: today() })]);
    };
    this.#verifying = this.#verifying.then(() => this.#supervise(verify));
  }

  async #run(
    script: string,
    { day, licence }: Pick<Payment, 'day' | 'licence'>,
    input: object = {},
    earlier: readonly EarlierTotal[] = [],
  ): Promise<string> {
    const saved = this.#ledger.checkpoint(day);
    const seen = this.#seen?.day === day ? this.#seen : undefined;
    const argument = JSON.stringify({
      ...input,
      checkpoints: [saved, seen].flatMap((checkpoint) => checkpoint?.entry ?? []),
      earlier: this.#hasJoined ? earlier : [...earlier, ...this.#unsharedTotals(day)],
      carryId: randomUUID(),
    });
    const keys = [DAY_PREFIX + day, ...(licence ? [`licence:${licence}`] : [])];
    const reply = await this.#server.evaluate(script, keys, argument);
    if (!reply) return 'store-unreachable';
    this.#hasJoined = true;

    const [result, position, entry] = reply as [string, number, string | null];
    const checkpoint = result === 'payments-lost' ? LOST : entry && { position, entry };
    if (!checkpoint) return result;
    // A payment from before midnight may be settled after it.
    if (!this.#seen || this.#seen.day <= day) this.#seen = { ...checkpoint, day };
    if (checkpoint.entry !== saved?.entry) await this.#ledger.saveCheckpoint(day, checkpoint);
    return result;
  }

  #unsharedTotals(day: string): EarlierTotal[] {
    const ledger = this.#ledger.id ?? '';
    return this.#ledger.unsharedTotals(day).map((total) => ({ ledger, ...total }));
  }

  /** Version 0.2.0 kept a record for each scope, with what each ledger had reserved and released. */
  async #totalsOfOldFormat(day: string, caps: readonly Cap[]): Promise<EarlierTotal[]> {
    const totals: EarlierTotal[] = [];
    for (const { scope } of caps) {
      const record = await this.#store.read<Record<string, [number, number]>>(`spend:${day}:${scope}`);
      for (const [ledger, [reserved, released]] of Object.entries(record ?? {}))
        totals.push({ ledger, scope, micros: reserved - released });
    }
    return totals;
  }
}
