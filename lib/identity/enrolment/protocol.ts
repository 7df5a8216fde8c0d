import { createHash } from 'node:crypto';
import type { Readable } from 'node:stream';
import * as z from 'zod';
import { CACHE_SECONDS, DAY_SECONDS } from '../../signature/lifetimes.js';
import { USES } from '../../terms/uses.js';
import { publicJwk } from '../keys/formats.js';

// What an edge and its hub say to each other. Every call is a signed POST of JSON.

export const CALL_PREFIX = '/edge/v1/';
export const PROBLEM_PREFIX = 'urn:goodguest:hub:';
export const MAX_CALL_BYTES = 8192;
export const PROOF_SECONDS = 7 * DAY_SECONDS;
/** A proof must outlast every cached copy of the directory that carries it. */
export const PROOF_MARGIN_SECONDS = 2 * CACHE_SECONDS;

const proof = z.object({ created: z.int(), expires: z.int(), signature: z.base64().length(88) });
const uses = z.array(z.enum(USES)).max(USES.length);

export const CALLS = {
  enrol: z.object({ token: z.string(), key: publicJwk, proof, uses }),
  standing: z.object({ proof: proof.optional(), uses: uses.optional() }),
  rotate: z.object({
    add: z.object({ key: publicJwk, proof }).optional(),
    retire: z.array(z.string()).optional(),
  }),
  disconnect: z.object({}),
};

export type CallName = keyof typeof CALLS;
export type CallBody<Name extends CallName> = z.output<(typeof CALLS)[Name]>;

/** 401 is kept for the two answers that end an enrolment, so that a wrong clock or a replay cannot end one. */
export const PROBLEM_STATUS = {
  revoked: 401,
  'unknown-key': 401,
  'bad-call': 400,
  'bad-proof': 400,
  'bad-signature': 403,
  'bad-invitation': 403,
  'wrong-clock': 403,
  replayed: 403,
  'key-enrolled': 409,
  'directory-full': 409,
  'too-large': 413,
  'too-many-failures': 429,
  unavailable: 503,
} as const;

export type ProblemCode = keyof typeof PROBLEM_STATUS;

export function hashToken(token: string): string {
  return createHash('sha256').update(token).digest('hex');
}

/** `undefined` if the body is past the limit, in which case the rest is left unread. */
export async function readBody(stream: Readable): Promise<Buffer | undefined> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of stream.iterator({ destroyOnReturn: false }) as AsyncIterable<Buffer>) {
    size += chunk.length;
    if (size > MAX_CALL_BYTES) return undefined;
    chunks.push(chunk);
  }
  return Buffer.concat(chunks);
}

export function parseBody<T>(schema: z.ZodType<T>, body: Buffer | undefined): T | undefined {
  try {
    return schema.parse(JSON.parse(String(body)));
  } catch {
    return undefined;
  }
}
