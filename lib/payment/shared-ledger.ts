// The count of payments that replicas keep together in Redis. A day is one hash, so it is never lost in part:
//
//   total SCOPE            what has been spent
//   entry ID               one for each payment, and `last` names the latest
//   carried LEDGER SCOPE   how much of the total one ledger spent before it joined
//   overcharged HOST       the host claimed more than it was offered
//   lost                   a replica has found that an entry is missing
//
// Every replica follows `last`, and keeps it in its own ledger as a checkpoint. A restart or a failover loses the
// latest writes first, so if the checkpoint is still there, all earlier entries are. If it is not, nothing is put
// back, since a replica that is gone may have paid more: the day is marked as lost.
import { randomUUID } from 'node:crypto';
import type { Store, StoreServer } from '../store/store.js';
import { type Cap, scopesOf } from './caps.js';
import type { Charge, Checkpoint, Ledger, Obstacle, Payment } from './ledger.js';

/** The checkpoint of a lost day. No entry has its name, so the day stays lost even if the mark is lost too. */
const LOST: Checkpoint = { position: Number.MAX_SAFE_INTEGER, entry: 'lost' };
const KEEP_SECONDS = 2 * 86_400;

/** The script that runs `body` unless the day is lost. It returns the body's result, and the new checkpoint. */
const scriptOf = (body: string): string => `
local day, licence, input = KEYS[1], KEYS[2], cjson.decode(ARGV[1])
local function get(field) return redis.call('HGET', day, field) end
local function number(field) return tonumber(get(field)) or 0 end
local function set(field, value)
  redis.call('HSET', day, field, value)
  redis.call('EXPIRE', day, ${KEEP_SECONDS})
end
local function add(scope, micros) set('total ' .. scope, number('total ' .. scope) + micros) end
local function append(id)
  set('entry ' .. id, 1)
  set('last', id)
end

for _, id in ipairs(input.checkpoints) do
  if not get('entry ' .. id) and not get('lost') then set('lost', 1) end
end
if get('lost') then return {'payments-lost'} end

for _, earlier in ipairs(input.earlier) do
  local field = 'carried ' .. earlier.ledger .. ' ' .. earlier.scope
  if earlier.micros > number(field) then
    add(earlier.scope, earlier.micros - number(field))
    set(field, earlier.micros)
    append(input.carryId)
  end
end

local function run() ${body} return 'done' end
return {run(), redis.call('HLEN', day), get('last')}`;

const VERIFY = scriptOf('');

// A licence's key names the payment for it until another request relies on it. From then on it cannot be released.
const BOOK = scriptOf(`
  if licence and redis.call('EXISTS', licence) == 1 then
    if input.id then redis.call('SET', licence, 'held') end
    return 'licence-held'
  end
  if get('overcharged ' .. input.host) then return 'host-overcharged' end
  for index, cap in ipairs(input.caps) do
    if number('total ' .. cap.scope) + input.micros > cap.micros then return index - 1 end
  end
  if input.id then
    for _, scope in ipairs(input.scopes) do add(scope, input.micros) end
    if licence then redis.call('SET', licence, input.id) end
    append(input.id)
  end`);

const SETTLE = scriptOf(`
  if not get('entry ' .. input.id) or licence and redis.call('GET', licence) ~= input.id then return 'kept' end
  if licence then redis.call('DEL', licence) end
  if input.claimed then set('overcharged ' .. input.host, 1) end
  for _, scope in ipairs(input.scopes) do add(scope, -input.refund) end`);

/** What one ledger had spent in a scope before the shared ledger counted its payments. */
interface EarlierTotal {
  readonly ledger: string;
  readonly scope: string;
  readonly micros: number;
}

export function dayKey(day: string): string {
  return `payments:${day}`;
}

/** Its methods throw if the local ledger fails. */
export class SharedLedger {
  readonly #store: Store;
  readonly #server: StoreServer;
  readonly #ledger: Ledger;
  /** The latest checkpoint, which the local ledger may not have yet. */
  #seen: (Checkpoint & { readonly day: string }) | undefined;
  #hasJoined = false;

  constructor(store: Store, server: StoreServer, ledger: Ledger) {
    this.#store = store;
    this.#server = server;
    this.#ledger = ledger;
  }

  isLost(day: string): boolean {
    return this.#seen?.day === day && this.#seen.entry === LOST.entry;
  }

  /** Looks for a loss, and moves the checkpoint on. */
  async verify(day: string): Promise<void> {
    await this.#run(VERIFY, { day });
  }

  /** Counts a payment under `id`, unless something stands in its way. With no `id`, it only looks. */
  async book(payment: Payment, caps: readonly Cap[], id?: string): Promise<Obstacle | undefined> {
    // Another replica may know of a loss that this one cannot see.
    await this.#server.awaitReplicas();
    const { host, micros } = payment;
    const input = { id, host, micros, caps, scopes: scopesOf(payment) };
    const result = await this.#run(BOOK, payment, input, await this.#totalsOfOldFormat(payment.day, caps));
    if (typeof result === 'number') return caps[result];
    return result === 'done' ? undefined : (result as Obstacle);
  }

  /** Gives back what was not charged. It returns false if the payment still counts in full. */
  async settle(id: string, payment: Payment, { micros, claimed }: Charge): Promise<boolean> {
    const input = {
      id,
      host: payment.host,
      refund: payment.micros - micros,
      claimed,
      scopes: scopesOf(payment),
    };
    return (await this.#run(SETTLE, payment, input)) === 'done';
  }

  async #run(
    script: string,
    { day, licence }: Pick<Payment, 'day' | 'licence'>,
    input: object = {},
    earlier: readonly EarlierTotal[] = [],
  ): Promise<string | number> {
    const saved = this.#ledger.checkpoint(day);
    const seen = this.#seen?.day === day ? this.#seen : undefined;
    const argument = JSON.stringify({
      ...input,
      checkpoints: [saved, seen].flatMap((checkpoint) => checkpoint?.entry ?? []),
      earlier: this.#hasJoined ? earlier : [...earlier, ...this.#unsharedTotals(day)],
      carryId: randomUUID(),
    });
    const keys = licence ? [dayKey(day), `licence:${licence}`] : [dayKey(day)];
    const reply = await this.#server.evaluate(script, keys, argument);
    if (!reply) return 'store-unreachable';
    this.#hasJoined = true;

    const [result, position, entry] = reply as [string | number, number, string | null];
    const checkpoint = result === 'payments-lost' ? LOST : entry && { position, entry };
    if (!checkpoint) return result;
    // A payment from before midnight may be settled after it.
    if (!this.#seen || this.#seen.day <= day) this.#seen = { ...checkpoint, day };
    if (checkpoint.entry !== saved?.entry)
      await this.#ledger.transact(() => this.#ledger.saveCheckpoint(day, checkpoint));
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
