import { readFileSync } from 'node:fs';
import { decodeText } from '../terms/text.js';
import { messageOf, UsageError } from './usage-error.js';

/** Reads a file that the operator named. `what` completes "Cannot read …". */
export function readTextFile(path: string, what: string): string {
  try {
    // With CR alone as its line end, a file would be read as one long comment.
    return decodeText(readFileSync(path)).replace(/\r\n?/g, '\n');
  } catch (error) {
    throw new UsageError(`Cannot read ${what} ${path}: ${messageOf(error)}.`);
  }
}
