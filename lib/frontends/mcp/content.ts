import { Readable } from 'node:stream';
import { MIMEType } from 'node:util';
import type { Body } from '../../http/body.js';
import { decode, isCompression } from '../../http/codings.js';
import { HeaderList } from '../../http/headers.js';
import type { HttpResponse } from '../../http/message.js';
import { isRedirect } from '../../http/redirect.js';
import { failureOf, UpstreamFailure } from '../../refusal/failure.js';
import { Refusal } from '../../refusal/refusal.js';
import { type Format, formatOf, type Label, SIGNATURE_BYTES } from './format.js';
import { Spool } from './spool.js';

export interface Content extends Label {
  readonly format: Format;
  /** Decompressed, and empty for the format `other`. Whoever gets the content closes it. */
  readonly spool: Spool;
  /** There was more than the format's limit. */
  readonly isTooLarge: boolean;
  /** Why the body ended early, if it did. */
  readonly cut?: Refusal;
}

export const MAX_BYTES: Record<Format, number> = { html: 8 << 20, text: 8 << 20, pdf: 32 << 20, other: 0 };
const MAX_BODY_SECONDS = 60;

const TOO_SLOW = new UpstreamFailure(`the body did not end within ${MAX_BODY_SECONDS} s`, true);
const GZIPPED = new HeaderList(['Content-Encoding', 'gzip']);

/** Uses up a response's body, within limits of size and time. It is refused only if none of it can be read. */
export async function readContent({ status, headers, body }: HttpResponse): Promise<Content | Refusal> {
  const timer = setTimeout(() => body.cancel(TOO_SLOW), MAX_BODY_SECONDS * 1000);
  const spool = new Spool();
  let label = labelOf(headers);
  let cut: Refusal | undefined;
  /** Ends where its source fails, so that what came before is still read. */
  async function* decoded(codings: HeaderList, source: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
    try {
      const mustBeWhole = codings.tokens('content-encoding').some(isCompression);
      const chunks = decode(codings, source, MAX_BYTES.pdf, { mustBeWhole });
      if (chunks instanceof Refusal) cut ??= chunks;
      else yield* chunks;
    } catch (error) {
      cut ??= failureOf(error);
    }
  }

  try {
    if (isRedirect(status) && headers.has('location'))
      return { ...label, format: 'other', spool, isTooLarge: false };
    let { format, chunks } = await identify(decoded(headers, chunksOf(body)), label);
    if (format === 'gzip') {
      if (label.type?.includes('zip')) label = { ...label, type: undefined };
      ({ format, chunks } = await identify(decoded(GZIPPED, chunks), label));
    }
    // Only one layer is unpacked, since a file can be made to hold itself.
    if (format === 'gzip' || format === 'other')
      return { ...labelOf(headers), format: 'other', spool, isTooLarge: false };

    for await (const chunk of chunks) {
      const room = MAX_BYTES[format] - spool.length;
      await spool.append(chunk.subarray(0, room));
      if (chunk.length > room) return { ...label, format, spool, isTooLarge: true };
    }
    return cut && spool.length === 0 ? cut : { ...label, format, spool, isTooLarge: false, cut };
  } catch (error) {
    await spool.close();
    throw error;
  } finally {
    clearTimeout(timer);
    if (!body.take()) body.cancel();
  }
}

/** Reads the start of `source` to learn its format, and gives all its chunks again. */
async function identify(
  source: AsyncGenerator<Buffer>,
  label: Label,
): Promise<{ format: Format | 'gzip'; chunks: AsyncIterable<Buffer> }> {
  let start = Buffer.alloc(0);
  while (start.length < SIGNATURE_BYTES) {
    const next = await source.next();
    if (next.done) break;
    start = Buffer.concat([start, next.value]);
  }
  async function* chunks(): AsyncGenerator<Buffer> {
    yield start;
    yield* source;
  }
  return { format: await formatOf(start.subarray(0, SIGNATURE_BYTES), label), chunks: chunks() };
}

/** Throws the body's failure only after all that came before it. */
async function* chunksOf(body: Body): AsyncGenerator<Buffer> {
  const stream = new Readable({ highWaterMark: 256 << 10, read: () => body.resume() });
  body.pipe({ write: (chunk) => stream.push(chunk), end: () => stream.push(null) });
  yield* stream as AsyncIterable<Buffer>;
  // eslint-disable-next-line @typescript-eslint/only-throw-error -- an iterator has no other way to say it
  if (body.failure) throw body.failure;
}

function labelOf(headers: HeaderList): Label {
  try {
    const { essence, params } = new MIMEType(headers.first('content-type')?.split(',', 1)[0] ?? '');
    return { type: essence, charset: params.get('charset') ?? undefined };
  } catch {
    return { type: undefined, charset: undefined };
  }
}
