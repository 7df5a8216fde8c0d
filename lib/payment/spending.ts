import { isDeepStrictEqual } from 'node:util';
import { LRUCache } from 'lru-cache';
import { Outage } from '../config/errors.js';
import type { Settings } from '../config/schema.js';
import { Refusal } from '../refusal/refusal.js';
import type { Store } from '../store/store.js';
import { dayOf, type Ledger, type Purchase, type SpendingScope, type Totals } from './ledger.js';
import { formatMicros, microsOf } from './money.js';

/** The general budget, or one agent's. */
export type SpendingLimits = NonNullable<Settings['budget']> & { readonly agent?: string };

export interface Reservation {
  /** Records what was really charged. A reservation that is never settled counts in full. */
  settle(chargedMicros: number): Promise<void>;
}

interface Cap {
  readonly scope: SpendingScope;
  readonly setting: string;
  readonly micros: number;
}

/** What each replica's ledger has told the shared store of one scope, by the ledger's id. */
type SharedTotals = Readonly<Record<string, Totals>>;

const DAY_MS = 86_400_000;
const KEEP_MS = 2 * DAY_MS;
const CANNOT_RECORD = new Refusal(
  'store-unavailable',
  'The page costs money, and the payment cannot be recorded, so nothing is bought.',
  {
    retryAfter: 1,
  },
);

export function spendingLimitsOf({ budget, agents }: Settings, agent: string | undefined): SpendingLimits[] {
  const own = agent === undefined ? undefined : agents[agent]?.budget;
  return [...(budget ? [budget] : []), ...(own ? [{ ...own, agent }] : [])];
}

/** Holds payments to their caps: in the ledger for one state folder, and in the `shared` store across replicas. */
export class Spending {
  readonly #ledger: Ledger;
  readonly #shared: Store | undefined;
  readonly #outage: Outage;
  /** What the shared store last held, should it lose its data. */
  readonly #seen = new LRUCache<string, SharedTotals>({ max: 4096 });
  #last: Promise<unknown> = Promise.resolve();

  constructor(ledger: Ledger, shared: Store | undefined, warn: (line: string) => void) {
    this.#ledger = ledger;
    this.#shared = shared;
    this.#outage = new Outage(`The ledger ${ledger.path}`, warn);
  }

  /** Whether `reserve` would refuse just now. It buys nothing. */
  async refusalOf(purchase: Purchase, budgets: readonly SpendingLimits[]): Promise<Refusal | undefined> {
    const caps = capsOf(purchase, budgets, Date.now());
    if (caps instanceof Refusal) return caps;
    return this.#attempt(async () => {
      for (const cap of caps)
        if (spentIn(await this.#known(cap)) + purchase.micros > cap.micros) return refuseAtCap(purchase, cap);
      return undefined;
    });
  }

  /** Puts a payment on disk, if every cap has room for it. Only then may it be offered. */
  reserve(purchase: Purchase, budgets: readonly SpendingLimits[]): Promise<Reservation | Refusal> {
    // One at a time, or a burst would count its own refused payments against itself.
    const reserving = this.#last.then(
      async () =>
        (await this.refusalOf(purchase, budgets)) ?? this.#attempt(() => this.#reserve(purchase, budgets)),
    );
    this.#last = reserving.catch(() => {});
    return reserving;
  }

  async #reserve(purchase: Purchase, budgets: readonly SpendingLimits[]): Promise<Reservation | Refusal> {
    const [ledger, now] = [this.#ledger, Date.now()];
    const caps = capsOf(purchase, budgets, now);
    if (caps instanceof Refusal) return caps;
    const entry = await ledger.transact(() => {
      const full = caps.find(
        ({ scope, micros }) => spentIn({ own: ledger.totals(scope) }) + purchase.micros > micros,
      );
      return full ? refuseAtCap(purchase, full) : ledger.add(purchase, now);
    });
    if (entry instanceof Refusal) return entry;
    this.#outage.end();

    const settle = async (chargedMicros: number): Promise<void> => {
      await this.#attempt(async () => {
        await ledger.transact(() => ledger.settle(entry, chargedMicros));
        if (chargedMicros !== purchase.micros) for (const cap of caps) await this.#publish(cap, 0);
      });
    };
    for (const cap of caps) {
      const hasRoom = await this.#publish(cap, purchase.micros);
      if (hasRoom === true) continue;
      await settle(0);
      return hasRoom === false ? refuseAtCap(purchase, cap) : CANNOT_RECORD;
    }
    return { settle };
  }

  /** All that is known of a cap's spending. A shared store that has lost some of it is told again. */
  async #known({ scope }: Cap): Promise<SharedTotals> {
    const key = keyOf(scope);
    const stored = await this.#shared?.read<SharedTotals>(key);
    const own = this.#ledger.exists ? { [this.#ledger.id]: this.#ledger.totals(scope) } : {};
    if (!this.#shared) return own;
    const seen = merge(stored, this.#seen.get(key));
    this.#seen.set(key, seen);
    if (!isDeepStrictEqual(seen, stored ?? {}))
      await this.#shared.update<SharedTotals, void>(key, (before) => ({
        value: merge(before, seen),
        keepMs: KEEP_MS,
        result: undefined,
      }));
    return merge(seen, own);
  }

  /** Tells the shared store this ledger's totals, of which `newMicros` count only if they fit under the cap. */
  async #publish({ scope, micros }: Cap, newMicros: number): Promise<boolean | Refusal> {
    if (!this.#shared) return true;
    const [key, { id }] = [keyOf(scope), this.#ledger];
    const [reserved, released] = this.#ledger.totals(scope);
    const published = await this.#shared.update<SharedTotals, [SharedTotals, boolean]>(key, (stored) => {
      const before = merge(stored, this.#seen.get(key));
      const after = merge(before, { [id]: [reserved, released] });
      const hasRoom = spentIn(after) <= micros;
      const value = hasRoom ? after : merge(before, { [id]: [reserved - newMicros, released] });
      return { value, keepMs: KEEP_MS, result: [value, hasRoom] };
    });
    if (published instanceof Refusal) return published;
    this.#seen.set(key, merge(published[0], this.#seen.get(key)));
    return published[1];
  }

  async #attempt<T>(work: () => T | Promise<T>): Promise<T | Refusal> {
    try {
      return await work();
    } catch (error) {
      this.#outage.begin(error);
      return CANNOT_RECORD;
    }
  }
}

/** The daily caps that a purchase counts against; or the refusal, if no day could have room for it. */
function capsOf(purchase: Purchase, budgets: readonly SpendingLimits[], now: number): Cap[] | Refusal {
  const { host, currency, micros } = purchase;
  if (budgets.length === 0) return refuse(purchase, 'the operator has set no budget');
  const caps: Cap[] = [];
  for (const { agent, perPage, perDay, perHostPerDay, ...budget } of budgets) {
    const prefix = agent === undefined ? 'budget' : `agents.${agent}.budget`;
    if (budget.currency !== currency)
      return refuse(purchase, `the budget is in ${budget.currency} (${prefix}.currency)`);
    for (const [name, limit] of Object.entries({ perPage, perDay, perHostPerDay })) {
      if (limit === undefined) continue;
      const scope = { day: dayOf(now), currency, agent, host: name === 'perHostPerDay' ? host : undefined };
      const cap = { scope, setting: `${prefix}.${name}`, micros: microsOf(limit) };
      if (micros > cap.micros)
        return refuse(purchase, `the operator allows ${formatMicros(cap.micros)} at most (${cap.setting})`);
      if (name !== 'perPage') caps.push(cap);
    }
  }
  return caps;
}

function keyOf({ day, currency, agent = '', host = '' }: SpendingScope): string {
  return `spend:${day}:${currency}:${agent}:${host}`;
}

function merge(first: SharedTotals = {}, second: SharedTotals = {}): SharedTotals {
  const merged = { ...first };
  for (const [id, [reserved, released]] of Object.entries(second)) {
    const [knownReserved, knownReleased] = merged[id] ?? [0, 0];
    merged[id] = [Math.max(reserved, knownReserved), Math.max(released, knownReleased)];
  }
  return merged;
}

function spentIn(totals: SharedTotals = {}): number {
  return Object.values(totals).reduce((sum, [reserved, released]) => sum + reserved - released, 0);
}

function refuseAtCap(purchase: Purchase, { setting, micros }: Cap): Refusal {
  return refuse(purchase, `too little is left of today's ${formatMicros(micros)} (${setting})`).with({
    retryAfter: Math.ceil((DAY_MS - (Date.now() % DAY_MS)) / 1000),
    remedy: 'Use another source, or retry after the time in Retry-After, when a new day (UTC) begins.',
  });
}

function refuse({ scheme, micros, currency }: Purchase, cause: string): Refusal {
  const amount = formatMicros(micros);
  return new Refusal('budget-exceeded', `The page costs ${amount} ${currency}, and ${cause}.`, {
    payment: { type: scheme, amount, currency },
  });
}
