import type { Quote } from '../audit/record.js';
import type { Settings } from '../config/schema.js';
import { Refusal } from '../refusal/refusal.js';
import { formatMicros, microsOf, type Money } from './money.js';

/** What is about to be bought, and by whom. */
export interface Purchase extends Money {
  readonly requestId: string;
  readonly url: string;
  readonly host: string;
  readonly agent: string | undefined;
  readonly scheme: Quote['scheme'];
  /** Identifies a licence that is paid for once, however many pages it covers. */
  readonly licence?: string;
}

/** The general budget, or one agent's. */
export type Budget = NonNullable<Settings['budget']> & { readonly agent?: string };

/** A daily limit on the payments of one scope. */
export interface Cap {
  readonly scope: string;
  readonly setting: string;
  readonly micros: number;
}

const DAY_MS = 86_400_000;

export function today(): string {
  return new Date().toISOString().slice(0, 10);
}

export function allBudgets({ budget, agents }: Settings): Budget[] {
  const own = Object.entries(agents).flatMap(([agent, { budget }]) => (budget ? { ...budget, agent } : []));
  return budget ? [budget, ...own] : own;
}

/** Names the payments in one currency: all, or those of one agent, to one host, or both. The name is stored. */
export function scopeOf(currency: string, agent = '', host = ''): string {
  return `${currency}:${agent}:${host}`;
}

/** A payment counts in each of them, even in one that has no cap yet. */
export function scopesOf({ currency, agent, host }: Pick<Purchase, 'currency' | 'agent' | 'host'>): string[] {
  const agents = agent ? [undefined, agent] : [undefined];
  return agents.flatMap((each) => [scopeOf(currency, each), scopeOf(currency, each, host)]);
}

/** The daily caps that a purchase counts against; or the refusal, if no day could have room for it. */
export function capsOf(purchase: Purchase, budgets: readonly Budget[]): Cap[] | Refusal {
  const { host, currency, micros } = purchase;
  if (budgets.length === 0) return refusePurchase(purchase, 'the operator has set no budget');
  const caps: Cap[] = [];
  for (const { agent, perPage, perDay, perHostPerDay, ...budget } of budgets) {
    const prefix = agent === undefined ? 'budget' : `agents.${agent}.budget`;
    if (budget.currency !== currency)
      return refusePurchase(purchase, `the budget is in ${budget.currency} (${prefix}.currency)`);
    for (const [name, limit] of Object.entries({ perPage, perDay, perHostPerDay })) {
      if (limit === undefined) continue;
      const scope = scopeOf(currency, agent, name === 'perHostPerDay' ? host : undefined);
      const cap = { scope, setting: `${prefix}.${name}`, micros: microsOf(limit) };
      if (micros > cap.micros)
        return refusePurchase(
          purchase,
          `the operator allows ${formatMicros(cap.micros)} at most (${cap.setting})`,
        );
      if (name !== 'perPage') caps.push(cap);
    }
  }
  return caps;
}

/** `cause` is a clause. */
export function refusePurchase({ scheme, micros, currency }: Purchase, cause: string): Refusal {
  const amount = formatMicros(micros);
  return new Refusal('budget-exceeded', `The page costs ${amount} ${currency}, and ${cause}.`, {
    payment: { type: scheme, amount, currency },
  });
}

export function refuseUntilTomorrow(purchase: Purchase, cause: string): Refusal {
  return refusePurchase(purchase, cause).with({
    retryAfter: Math.ceil((DAY_MS - (Date.now() % DAY_MS)) / 1000),
    remedy: 'Use another source, or retry after the time in Retry-After, when a new day (UTC) begins.',
  });
}
