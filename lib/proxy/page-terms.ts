import type { Settings } from '../config/schema.js';
import type { Arrival } from '../gate/gate.js';
import type { Answer } from '../outbound/answer.js';
import { peekDecoded } from '../outbound/decode.js';
import { Failure, failureOf } from '../outbound/failure.js';
import type { Fields } from '../outbound/fields.js';
import { Refusal } from '../refusal/refusal.js';
import type { Soon } from '../store/soon.js';
import { HeadReader } from '../terms/page/head.js';
import { readHeaderTerms } from '../terms/page/headers.js';
import { mergePageTerms } from '../terms/page/terms.js';
import type { Target } from '../terms/path/target.js';
import type { Use } from '../terms/uses.js';

const SLOW_HEAD = new Failure("the page's <head>, which may hold its terms, did not arrive in time", true);

export function isHtml(fields: Fields): boolean {
  return /(?:^|,)\s*(?:text\/html|application\/xhtml\+xml)\s*(?:[;,]|$)/i.test(
    fields.get('content-type') ?? '',
  );
}

/** The terms that arrive with a page: in its fields and, for HTML, in its head. None of the body is used up. */
export function readPageTerms(
  answer: Answer,
  method: string,
  page: Target,
  uses: readonly Use[],
  { identity, limits }: Settings,
): Soon<Arrival | Refusal> {
  const { status, fields, body } = answer;
  const fromFields = readHeaderTerms(fields.flat, page, identity.productToken);
  const isWhole = status === 200 && method === 'GET';
  const readBytes = fromFields ? fields.flat.reduce((sum, text) => sum + text.length, 0) : 0;
  if (method === 'HEAD' || status === 101 || !isHtml(fields))
    return { terms: fromFields, isWhole, readBytes };

  const chunks = peekDecoded(answer, limits.pageHeadBytes);
  if (chunks instanceof Refusal) {
    return new Refusal(
      'terms-unreadable',
      `The page's <head>, which may hold its terms, cannot be read: ${chunks.cause}.`,
    );
  }
  const reader = new HeadReader(page, identity.productToken, uses);
  let headBytes = 0;
  const isEnough = (chunk: Buffer): boolean => {
    headBytes += chunk.length;
    return reader.write(chunk) || headBytes >= limits.pageHeadBytes;
  };
  const arrival = (): Arrival => {
    const fromHead = reader.end();
    const keptBytes = fromHead?.inlineLicences.length ? headBytes : 0;
    return { terms: mergePageTerms(fromFields, fromHead), isWhole, readBytes: readBytes + keptBytes };
  };
  if (Symbol.iterator in chunks) {
    chunks.some(isEnough);
    return arrival();
  }
  const timer = setTimeout(() => body.discard(SLOW_HEAD), limits.pageHeadSeconds * 1000);
  return readUntil(chunks, isEnough)
    .then(arrival, failureOf)
    .finally(() => clearTimeout(timer));
}

async function readUntil(chunks: AsyncIterable<Buffer>, isEnough: (chunk: Buffer) => boolean): Promise<void> {
  for await (const chunk of chunks) if (isEnough(chunk)) return;
}
