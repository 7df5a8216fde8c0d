import { Refusal } from '../refusal/refusal.js';
import type { Target } from '../terms/path/target.js';
import type { Answer } from './answer.js';
import { peekDecoded } from './decode.js';
import { failureOf } from './failure.js';
import type { Fields } from './fields.js';

export interface DownloadRequest {
  readonly target: Target;
  /** Flat: name, value, name, value. */
  readonly headers?: readonly string[];
  /** With a body, the request is a POST. */
  readonly body?: Buffer;
  readonly maxBytes: number;
  /** For everything, from the DNS lookup to the last byte. */
  readonly timeoutMs: number;
}

export interface Download {
  readonly status: number;
  readonly fields: Fields;
  /** Decompressed. Empty unless the status is 2xx. */
  readonly body: Buffer;
  /** There was more than `maxBytes`. */
  readonly truncated: boolean;
}

export async function readDownload(answer: Answer, maxBytes: number): Promise<Download | Refusal> {
  const { status, fields } = answer;
  const chunks: Buffer[] = [];
  let length = 0;
  try {
    const decoded = status < 300 && maxBytes > 0 ? peekDecoded(answer, maxBytes + 1) : [];
    if (decoded instanceof Refusal) return decoded;
    for await (const chunk of decoded) {
      chunks.push(chunk);
      if ((length += chunk.length) > maxBytes) break;
    }
    return {
      status,
      fields,
      body: Buffer.concat(chunks, Math.min(length, maxBytes)),
      truncated: length > maxBytes,
    };
  } catch (error) {
    return failureOf(error);
  } finally {
    answer.body.discard();
  }
}
