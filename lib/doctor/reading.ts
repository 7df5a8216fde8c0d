import { messageOf } from '../config/usage-error.js';
import { decodeText } from '../terms/text.js';
import { parseJson } from '../verifier/json.js';

const LARGEST_BYTES = 1_048_576;

/** `undefined` for a body that is not JSON, or is far larger than any that doctor expects. */
export async function readJson(body: AsyncIterable<Uint8Array>): Promise<unknown> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of body) {
    if ((size += chunk.length) > LARGEST_BYTES) return undefined;
    chunks.push(chunk);
  }
  return parseJson(decodeText(Buffer.concat(chunks)));
}

/** A network failure in a word or two, such as `ECONNREFUSED`. */
export function causeOf(error: unknown): string {
  const { name, code, cause } = error as NodeJS.ErrnoException;
  if (name === 'AbortError' || name === 'TimeoutError') return 'timed out';
  return code ?? (cause ? causeOf(cause) : messageOf(error));
}
