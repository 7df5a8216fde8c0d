import type { UpstreamFailure } from '../refusal/failure.js';
import { decompress, DAMAGED, UNKNOWN_CODING } from './decompress.js';
import type { HeaderList } from './headers.js';
import type { HttpResponse } from './message.js';

export const ACCEPTED_CODINGS = 'gzip, deflate, br';

const DECODABLE = new Set(['gzip', 'x-gzip', 'deflate', 'br']);
const UNDECODABLE = new Set('zstd compress x-compress dcb dcz aes128gcm bzip2 lz4 lzma xz'.split(' '));
// As many as curl undoes.
const MAX_CODINGS = 5;
const MAX_BROTLI_WINDOW = 2 ** 24;

export function canDecode(coding: string): boolean {
  return coding === 'identity' || DECODABLE.has(coding);
}

/** Sites also put labels in `Content-Encoding` that name none, such as `none` and `UTF-8`. */
export function isCompression(coding: string): boolean {
  return DECODABLE.has(coding) || UNDECODABLE.has(coding);
}

/** The start of a body with its content codings undone, as by `decode`. The body itself stays whole. */
export function peekDecoded(
  { headers, body }: HttpResponse,
  maxBytes: number,
  options?: { mustBeWhole?: boolean },
): AsyncIterable<Buffer> | Buffer | UpstreamFailure {
  const { whole } = body;
  const isCoded = labelsOf(headers).length > 0;
  if (whole && (!isCoded || whole.length === 0)) return whole;
  return isCoded ? decode(headers, body.peek(), maxBytes, options) : body.peek(maxBytes);
}

/**
 * Undoes the content codings that `headers` name. Output is made only as it is asked for, so a reader that
 * stops at `maxBytes` is safe from a compression bomb.
 *
 * Compressed data that stops short yields what it holds, which is all that a client could read from it.
 * With `mustBeWhole` that is a failure, and so is a wrong checksum.
 */
export function decode(
  headers: HeaderList,
  chunks: AsyncIterable<Buffer>,
  maxBytes: number,
  { mustBeWhole = false } = {},
): AsyncIterable<Buffer> | UpstreamFailure {
  const labels = labelsOf(headers);
  if (labels.length === 0) return chunks;
  const codings = labels.filter(isCompression);
  if (codings.length > MAX_CODINGS || !codings.every(canDecode)) return UNKNOWN_CODING;

  const isFramed = headers.has('content-length') || headers.has('transfer-encoding');
  // Compression can add a little, and a stream that decodes to nothing must still come to an end.
  return (codings.length > 0 ? codings : ['unknown']).reduceRight(
    (source, coding) => decompress(atMost(source, maxBytes * 2 + 65_536), coding, { mustBeWhole, isFramed }),
    chunks,
  );
}

/**
 * How much memory the decoders of a body that begins with `start` may fill before their first output. A few
 * bytes of Brotli can fill its whole window, of which the first byte gives the size (RFC 7932 §9.1).
 */
export function decoderWindowBytes(headers: HeaderList, [first = 0]: Buffer): number {
  const labels = labelsOf(headers);
  if (!labels.includes('br')) return 0;
  return labels.length > 1 ? MAX_BROTLI_WINDOW : 2 ** (first & 1 ? 17 + ((first >> 1) & 7) : 16);
}

function labelsOf(headers: HeaderList): string[] {
  return headers.tokens('content-encoding').filter((label) => label !== 'identity');
}

async function* atMost(source: AsyncIterable<Buffer>, maxBytes: number): AsyncGenerator<Buffer> {
  let bytes = 0;
  for await (const chunk of source) {
    yield chunk.subarray(0, maxBytes - bytes);
    // eslint-disable-next-line @typescript-eslint/only-throw-error -- an iterator has no other way to say it
    if ((bytes += chunk.length) > maxBytes) throw DAMAGED;
  }
}
