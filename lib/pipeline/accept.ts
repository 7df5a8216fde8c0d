import type { Permit } from '../policy/rule.js';
import { hasOwnPayment, isRepeatable } from '../http/message.js';
import { redactUrl } from '../http/secrets.js';
import { failedQuoteIn, quoteIn, readQuote } from '../payment/quote.js';
import { Refusal } from '../refusal/refusal.js';
import type { Attempt, Retry } from './attempt.js';
import type { AgentRequest, Context } from './context.js';
import { type FetchedPage, mayShare } from './fetch.js';
import type { Delivery } from './present.js';
import type { Runtime } from './runtime.js';

const QUOTE_MS = 86_400_000;
const NEEDS_CREDENTIALS = new Refusal(
  'licence-payment',
  "The page's own licence needs a token or an account, and the request went without it.",
  { remedy: 'Send the request again. The proxy now knows the licence, and will present what it needs.' },
);

export function quoteKey(href: string): string {
  return `quote:${redactUrl(href)}`;
}

/**
 * Checks that a response was fetched as its own terms, now `inspected`, demand. If not, it asks for a retry that
 * bypasses the cache, presents a token or an account, or offers the price that a 402 quotes.
 */
export async function accept(
  runtime: Runtime,
  request: AgentRequest,
  context: Context,
  attempt: Attempt,
  fetched: FetchedPage,
  inspected: Permit | Refusal,
): Promise<Delivery | Refusal | Retry> {
  const { sent, response, cacheUse, credentials, paid } = fetched;
  if (paid) await runtime.paidPages.save(sent.target, inspected instanceof Refusal ? inspected : undefined);
  if (inspected instanceof Refusal) {
    // A usage report must name a signed request, which a cached copy lacks.
    if (cacheUse && inspected.code === 'licence-reporting') return { retry: 'page-terms' };
    const licensed = (context.trace.payment = quoteIn(inspected));
    if (response.status !== 402 || inspected.code !== 'licence-payment') return inspected;
    const stated = await readQuote(sent.target, response);
    const quote = ['rsl', 'unknown'].includes(stated.scheme) ? (licensed ?? stated) : stated;
    return { permit: fetched.permit, quote: (context.trace.payment = quote) };
  }

  if (!mayShare(inspected) && (cacheUse || mayShare(fetched.permit))) {
    runtime.pageCache.forget(sent.target);
    if (cacheUse) return { retry: 'page-terms' };
  } else if (!inspected.mayCache) runtime.pageCache.exclude(sent.target);
  if (
    (inspected.tokens.length > 0 && !credentials?.token) ||
    (inspected.usedAccount && !credentials?.account)
  )
    return attempt.knowsPageTerms || attempt.price || paid || !isRepeatable(sent)
      ? NEEDS_CREDENTIALS
      : { retry: 'page-terms' };
  if (response.status !== 402) {
    const quote = (context.trace.payment = failedQuoteIn(response.headers));
    const saveToDisk = mayShare(inspected) ? fetched.saveToDisk : undefined;
    return { permit: inspected, isCopy: cacheUse !== undefined, saveToDisk, quote };
  }

  const quote = (context.trace.payment = await readQuote(sent.target, response));
  const price = quote.scheme === 'pay-per-crawl' && quote.amount && response.headers.first('crawler-price');
  if (price) await runtime.store.save(quoteKey(sent.target.href), quote, QUOTE_MS);
  const mayPay =
    sent.method === 'GET' &&
    !sent.body &&
    !hasOwnPayment(sent) &&
    sent.target.origin.secure &&
    fetched.receipt.identity?.keyId !== undefined &&
    runtime.spending.hasBudget(request.agent.name);
  // A price is offered once. If the site then wants another, that is for the agent to see.
  if (!price || !mayPay || attempt.price || paid) return { permit: inspected, quote };
  await runtime.paidPages.restore(sent.target);
  return { retry: 'price', price };
}
