import { readFileSync } from 'node:fs';
import { decodeText } from '../http/text.js';
import { messageOf, UsageError } from './errors.js';

/** Reads a file that the operator named. `what` completes "Cannot read …". */
export function readTextFile(path: string, what: string): string {
  try {
    // With CR alone as its line end, a file would be read as one long comment.
    return decodeText(readFileSync(path)).replace(/\r\n?/g, '\n');
  } catch (error) {
    throw new UsageError(`Cannot read ${what} ${path}: ${messageOf(error)}.`, { cause: error });
  }
}

/** Reads a file that holds one secret. `what` names it, as in "the password of agent reader". */
export function readSecretFile(path: string, what: string): string {
  const secret = readTextFile(path, `${what} from`).trim();
  if (/^.+$/.test(secret)) return secret;
  throw new UsageError(`${path} must hold ${what} alone, on one line.`);
}
