import { parseServerUrl } from '../config/hosts.js';
import type { Agent } from '../routing/operator-rules.js';
import type { Permit } from '../policy/rule.js';
import { HeaderList } from '../http/headers.js';
import type { Account } from '../payment/accounts.js';
import { Bill, type Buyer, purchasesFor } from '../payment/bill.js';
import { parseCrawlerPrice } from '../payment/quote.js';
import type { Session } from '../payment/session.js';
import { Refusal } from '../refusal/refusal.js';
import type { AgentRequest, Context } from './context.js';
import type { Runtime } from './runtime.js';

/** What a request presents in order to be let in: an account's secrets, a licence token, a price. */
export interface Credentials {
  /** They replace any of the client's own with the same names. */
  readonly headers: HeaderList;
  readonly account: Account | undefined;
  readonly token: string | undefined;
  /** Holds the cookies that the account or the token earns. */
  readonly session: Session | undefined;
}

/** What earlier attempts have learnt of the way in. */
export interface CredentialHints {
  /** The site's `crawler-price`, which is offered back as it was written. */
  readonly price?: string;
  readonly rejectedToken?: string;
}

/** An account is presented if the licence needs it, or if it covers all of the agent's uses. */
export function presentsAccount({ uses }: Agent, permit: Permit, account: Account | undefined): boolean {
  return permit.usedAccount || uses.every((use) => account?.uses.includes(use));
}

export function buyerOf({ id }: Context, { name }: Agent, { target }: Permit): Buyer {
  return { requestId: id, url: target.href, host: target.origin.hostname, agent: name };
}

/** Reserves what the page costs and gets its token. Whoever gets `Credentials` must settle the context's bill. */
export async function obtainCredentials(
  runtime: Runtime,
  { agent }: AgentRequest,
  context: Context,
  permit: Permit,
  account: Account | undefined,
  { price, rejectedToken }: CredentialHints,
): Promise<Credentials | Refusal> {
  const { origin } = permit.target;
  const buyer = buyerOf(context, agent, permit);
  const purchases = purchasesFor(buyer, permit.tokens, parseCrawlerPrice(price));
  if (purchases instanceof Refusal) return purchases;
  const bill = (context.bill ??= new Bill(runtime.spending));
  let credentials: Credentials | undefined;
  try {
    // Some servers charge for the token itself, so the money comes first.
    const refusal = await bill.reserve(purchases);
    if (refusal) return refusal;
    let token: string | undefined;
    for (const offer of permit.tokens) {
      const secret = runtime.serverCredentials.get(parseServerUrl(offer.server) ?? '') ?? '';
      const getToken = (): Promise<string | Refusal> =>
        runtime.tokens.obtain(origin, offer, secret, rejectedToken);
      const obtained = await bill.obtainToken(buyer, offer, getToken);
      if (obtained instanceof Refusal) return obtained;
      token ??= obtained;
    }
    const presented = presentsAccount(agent, permit, account) ? account : undefined;
    let headers = presented?.secrets ?? new HeaderList();
    if (token) headers = headers.without('authorization').with('Authorization', `License ${token}`);
    if (price) headers = headers.with('crawler-exact-price', price);
    const session = presented || token ? runtime.accounts.sessionOf(agent, presented, origin) : undefined;
    return (credentials = { headers, account: presented, token, session });
  } finally {
    if (!credentials) await bill.settle();
  }
}
