import type { Quote } from '../audit/record.js';
import { parseServerUrl } from '../config/hosts.js';
import type { Agent } from '../routing/operator-rules.js';
import type { Permit } from '../policy/rule.js';
import { HeaderList } from '../http/headers.js';
import type { HttpResponse } from '../http/message.js';
import { redactUrl } from '../http/secrets.js';
import type { Account } from '../payment/accounts.js';
import type { Purchase } from '../payment/ledger.js';
import { type Money, parseMoney } from '../payment/money.js';
import { parseCrawlerPrice, quoteOf } from '../payment/quote.js';
import type { Session } from '../payment/session.js';
import { type Reservation, spendingLimitsOf } from '../payment/spending.js';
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
  readonly payments: readonly ReservedPayment[];
}

interface ReservedPayment {
  readonly purchase: Purchase;
  readonly reservation: Reservation;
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

/** Reserves what the page costs and gets its token. Whoever gets `Credentials` must settle their payments. */
export async function obtainCredentials(
  runtime: Runtime,
  { agent }: AgentRequest,
  context: Context,
  permit: Permit,
  account: Account | undefined,
  { price, rejectedToken }: CredentialHints,
): Promise<Credentials | Refusal> {
  const purchases = purchasesFor(context, agent.name, permit, parseCrawlerPrice(price));
  if (purchases instanceof Refusal) return purchases;
  const payments: ReservedPayment[] = [];
  let credentials: Credentials | undefined;
  try {
    // Some servers charge for the token itself, so the money comes first.
    for (const purchase of purchases) {
      const reservation = await runtime.spending.reserve(
        purchase,
        spendingLimitsOf(runtime.settings, agent.name),
      );
      if (reservation instanceof Refusal) return reservation;
      payments.push({ purchase, reservation });
    }
    let token: string | undefined;
    for (const offer of permit.tokens) {
      const secret = runtime.serverCredentials.get(parseServerUrl(offer.server) ?? '') ?? '';
      const obtained = await runtime.tokens.obtain(permit.target.origin, offer, secret, rejectedToken);
      if (obtained instanceof Refusal) return obtained;
      token ??= obtained;
    }
    const presented = presentsAccount(agent, permit, account) ? account : undefined;
    let headers = presented?.secrets ?? new HeaderList();
    if (token) headers = headers.without('authorization').with('Authorization', `License ${token}`);
    if (price) headers = headers.with('crawler-exact-price', price);
    const session =
      presented || token ? runtime.accounts.sessionOf(agent, presented, permit.target.origin) : undefined;
    return (credentials = { headers, account: presented, token, session, payments });
  } finally {
    if (!credentials) await Promise.all(payments.map(({ reservation }) => reservation.settle(0)));
  }
}

/** What fetching a page would cost: the prices of its licences' offers, and the site's quote. */
export function purchasesFor(
  { id }: Context,
  agent: string | undefined,
  { target, tokens }: Permit,
  quoted: Money | undefined,
): Purchase[] | Refusal {
  const page = { requestId: id, url: redactUrl(target.href), host: target.origin.hostname, agent };
  const purchases: Purchase[] = quoted ? [{ ...page, ...quoted, scheme: 'pay-per-crawl' }] : [];
  for (const { payment, licenceUrl } of tokens) {
    const price = parseMoney(payment?.amount, payment?.currency);
    if (price?.micros) purchases.push({ ...page, ...price, scheme: 'rsl' });
    // A subscription is paid for at the licence server, not by the page.
    else if (payment && !price && payment.type !== 'subscription') {
      const detail =
        "The site's licence charges for this page and does not say how much, so no budget could hold it.";
      return new Refusal('licence-payment', detail, { source: { url: licenceUrl }, payment });
    }
  }
  return purchases;
}

/** Records what was charged, and returns it. An answer that was lost may have been billed, so it counts in full. */
export async function settlePayments(
  { payments }: Credentials,
  response: HttpResponse | 'lost' | 'not-sent',
): Promise<Quote | undefined> {
  const paid: Purchase[] = [];
  for (const { purchase, reservation } of payments) {
    const charged =
      response === 'not-sent' ? 0 : response === 'lost' ? undefined : chargeIn(response, purchase);
    if (charged !== undefined) await reservation.settle(charged);
    paid.push({ ...purchase, micros: charged ?? purchase.micros });
  }
  return totalOf(paid);
}

/** `undefined` if they come to nothing. */
export function totalOf(purchases: readonly Purchase[]): Quote | undefined {
  const last = purchases.findLast(({ micros }) => micros > 0);
  const micros = purchases.reduce((sum, purchase) => sum + purchase.micros, 0);
  return last && quoteOf(last.scheme, { micros, currency: last.currency });
}

/** `undefined` if the response does not say. Errors and redirects are not billed. */
function chargeIn(
  { status, headers }: HttpResponse,
  { scheme, micros, currency }: Purchase,
): number | undefined {
  const isSuccess = status < 300 || status === 304;
  if (scheme === 'rsl') return isSuccess ? micros : 0;
  if (!headers.has('crawler-charged')) return isSuccess ? undefined : 0;
  const charged = parseCrawlerPrice(headers.first('crawler-charged'));
  return charged?.currency === currency ? charged.micros : undefined;
}
