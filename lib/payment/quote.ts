import * as z from 'zod';
import type { Quote } from '../audit/record.js';
import { peekDecoded } from '../http/codings.js';
import type { HeaderList } from '../http/headers.js';
import type { HttpResponse } from '../http/message.js';
import type { Target } from '../http/target.js';
import { decodeText, parseJson } from '../http/text.js';
import { Refusal } from '../refusal/refusal.js';
import { formatMicros, type Money, parseMoney } from './money.js';

const MAX_BODY_BYTES = 65_536;
const BODY_MS = 2000;

const atomicUnits = z
  .string()
  .regex(/^\d{1,13}$/)
  .optional()
  .catch(undefined);
const X402_OFFER = z.object({
  x402Version: z.number(),
  accepts: z
    .array(
      z.object({
        amount: atomicUnits,
        maxAmountRequired: atomicUnits,
        asset: z.string().catch(''),
        extra: z.object({ name: z.string() }).catch({ name: '' }),
      }),
    )
    .catch([]),
});
// Any other value is a site's prose, and is not repeated.
const CRAWLER_ERRORS = [
  'StrongAuthRequired',
  'InvalidSignature',
  'InvalidCrawlerPriceValue',
  'ConflictingPriceHeaders',
  'InvalidCrawlerExactPrice',
  'InvalidCrawlerMaxPrice',
  'CrawlerForbidden',
  'PaymentFailed',
  'InternalError',
  'InvalidContentPrice',
];
const USDC_ON_BASE = '0x833589fcd6edb6e08f4c7c32d4f71b54bda02913';

export function quoteOf(scheme: Quote['scheme'], price?: Money): Quote {
  return price ? { scheme, amount: formatMicros(price.micros), currency: price.currency } : { scheme };
}

/** The price that a refusal names, if it is for want of a payment. */
export function quoteIn({ grounds: { payment } }: Refusal): Quote | undefined {
  const scheme = payment?.type === 'pay-per-crawl' ? payment.type : 'rsl';
  return payment && quoteOf(scheme, parseMoney(payment.amount, payment.currency));
}

/** A price in a header of pay per crawl, such as `USD 0.01`. */
export function parseCrawlerPrice(field = ''): Money | undefined {
  const [, currency, amount] = /^\s*(\S+) +(\S+)\s*$/.exec(field) ?? [];
  return parseMoney(amount, currency);
}

/** Why pay per crawl failed, other than for want of an offer. */
export function crawlerErrorIn(headers: HeaderList): string | undefined {
  const stated = headers.first('crawler-error')?.toLowerCase();
  return stated && CRAWLER_ERRORS.find((error) => error.toLowerCase() === stated);
}

/** What a response of any status says about a failure of pay per crawl. */
export function failedQuoteIn(headers: HeaderList): Quote | undefined {
  const error = crawlerErrorIn(headers);
  return error ? { ...crawlerQuoteIn(headers), error } : undefined;
}

/** What a 402 asks for. None of its body is used up. */
export async function readQuote({ origin }: Target, response: HttpResponse): Promise<Quote> {
  const { headers } = response;
  if (headers.has('crawler-price') || headers.has('crawler-error'))
    return failedQuoteIn(headers) ?? crawlerQuoteIn(headers);
  const offer = headers.first('payment-required');
  if (offer !== undefined) return x402Quote(Buffer.from(offer, 'base64').toString()) ?? quoteOf('x402');

  const text = await peekText(response);
  if (namesRsl(headers)) return quoteOf('rsl', onlyRslPrice(text));
  if (/valid TollBit Token/i.test(text) || origin.hostname.startsWith('tollbit.')) return quoteOf('tollbit');
  return x402Quote(text) ?? quoteOf('unknown');
}

/** An RFC 9651 Dictionary. Each part has been checked against a pattern or a list, so none needs escaping. */
export function quoteField(quote: Quote): string {
  return Object.entries(quote)
    .map(([name, value]) => `${name}="${value}"`)
    .join(', ');
}

function crawlerQuoteIn(headers: HeaderList): Quote {
  return quoteOf('pay-per-crawl', parseCrawlerPrice(headers.first('crawler-price')));
}

function namesRsl(headers: HeaderList): boolean {
  return (
    /(?:^|,)\s*License(?:\s|,|$)/i.test(headers.get('www-authenticate') ?? '') ||
    /application\/rsl\+xml/i.test(`${headers.get('content-type')} ${headers.get('link')}`)
  );
}

/** A body that lists several prices does not say which is this page's. */
function onlyRslPrice(text: string): Money | undefined {
  const [only, other] = text.matchAll(
    /<(?:\w{1,20}:)?amount\s{1,20}currency=["'](\w{3})["']\s{0,20}>([^<]{1,60})</g,
  );
  return only && !other ? parseMoney(only[2], only[1]) : undefined;
}

/** Amounts are in an asset's smallest unit, so there is a price only where the asset is one that we know. */
function x402Quote(json: string): Quote | undefined {
  const { data } = X402_OFFER.safeParse(parseJson(json), { jitless: true });
  const prices = data?.accepts.flatMap(({ amount, maxAmountRequired, asset, extra }) => {
    const units = Number(amount ?? maxAmountRequired);
    if (Number.isNaN(units)) return [];
    if (asset === 'USD') return units < 1e11 ? { micros: units * 10_000, currency: 'USD' } : [];
    const isUsdc = asset.toLowerCase() === USDC_ON_BASE || /^(USDC|USD Coin)$/.test(extra.name);
    return isUsdc ? { micros: units, currency: 'USDC' } : [];
  });
  return prices && quoteOf('x402', prices[0]);
}

/** The response is relayed in any case, so a body that is slow or broken only goes unread. */
async function peekText(response: HttpResponse): Promise<string> {
  const decoded = peekDecoded(response, MAX_BODY_BYTES);
  if (decoded instanceof Refusal) return '';
  if (Buffer.isBuffer(decoded)) return decodeText(decoded.subarray(0, MAX_BODY_BYTES));
  const chunks: Buffer[] = [];
  const read = async (): Promise<void> => {
    let bytes = 0;
    for await (const chunk of decoded) {
      chunks.push(chunk);
      if ((bytes += chunk.length) >= MAX_BODY_BYTES) return;
    }
  };
  let timer: NodeJS.Timeout | undefined;
  await Promise.race([
    read().catch(() => {}),
    new Promise((resolve) => (timer = setTimeout(resolve, BODY_MS))),
  ]);
  clearTimeout(timer);
  return decodeText(Buffer.concat(chunks));
}
