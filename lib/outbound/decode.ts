import { pipeline, type Transform } from 'node:stream';
import { createBrotliDecompress, createUnzip } from 'node:zlib';
import type { Answer } from './answer.js';
import { Failure } from './failure.js';

const DECODERS = new Map<string, () => Transform>([
  ['gzip', createUnzip],
  ['x-gzip', createUnzip],
  ['deflate', createUnzip],
  ['br', createBrotliDecompress],
]);

export const ACCEPTED_CODINGS = 'gzip, deflate, br';

const MOST_CODINGS = 2;

export function canDecode(coding: string): boolean {
  return coding === 'identity' || DECODERS.has(coding);
}

/**
 * The start of a body with its content codings undone. The body itself stays whole. Output is made only
 * as it is asked for, so a reader that stops at a size is safe from a compression bomb.
 */
export function peekDecoded(
  { fields, body }: Answer,
  mostBytes: number,
): AsyncIterable<Buffer> | readonly Buffer[] | Failure {
  const codings = fields.tokens('content-encoding').filter((coding) => coding !== 'identity');
  if (body.state === 'complete' && (codings.length === 0 || body.held.length === 0)) return body.held;
  if (codings.length > MOST_CODINGS || !codings.every(canDecode)) {
    return new Failure('the body is in a content coding that was not offered');
  }
  // Compression can add a little, and a stream that decodes to nothing must still come to an end.
  const encoded = body.peek(codings.length === 0 ? mostBytes : mostBytes * 2);
  return codings
    .flatMap((coding) => DECODERS.get(coding)?.() ?? [])
    .reduceRight<AsyncIterable<Buffer>>((source, decoder) => pipeline(source, decoder, () => {}), encoded);
}
