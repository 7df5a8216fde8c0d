import { requestMessage } from '../../signature/verify/message.js';
import type { SavedRequest } from './record.js';

const REQUEST_LINE = /^([A-Z-]+) +(\S+)(?: +HTTP\/[\d.]+)?$/i;
const FIELD_LINE = /^(:?[\w!#$%&'*+.^`|~-]+)[ \t]*:(.*)$/s;

/**
 * A raw HTTP head, with or without its request line. A body after it is ignored.
 * An error's message completes a sentence that starts with the file's name.
 */
export function readHead(lines: readonly string[]): SavedRequest | Error {
  const start = lines.findIndex((line) => line.trim());
  const blank = lines.findIndex((line, index) => index > start && !line.trim());
  const end = blank < 0 ? lines.length : blank;
  if (lines.slice(end).some((line) => /^(host|signature(-input|-agent)?):/i.test(line.trim()))) {
    return new Error(
      `has headers after the blank line ${end + 1}, which ends the head (use JSON Lines for several requests)`,
    );
  }

  const [, method, url] = REQUEST_LINE.exec(lines[start]?.trim() ?? '') ?? [];
  const margin = indentOf(lines[start] ?? '');
  const headers: [name: string, value: string][] = [];
  for (let index = method ? start + 1 : start; index < end; index++) {
    const line = lines[index] ?? '';
    const [, name, value = ''] = FIELD_LINE.exec(line.trim()) ?? [];
    const previous = headers.at(-1);
    // RFC 9421 §2.1: a folded line counts as one space.
    if (previous && indentOf(line) > margin) previous[1] += ` ${line.trim()}`;
    else if (name) headers.push([name, value]);
    else return new Error(`is neither JSON nor an HTTP request head: line ${index + 1} is not "Name: value"`);
  }
  return { request: requestMessage({ headers, method, url }) };
}

function indentOf(line: string): number {
  return line.length - line.trimStart().length;
}
