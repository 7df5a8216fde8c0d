import { createReadStream } from 'node:fs';
import { messageOf, UsageError } from '../../config/errors.js';
import { decodeText } from '../../http/text.js';
import { forTerminal } from '../../refusal/escape.js';
import { requestMessage } from '../../signature/verify/message.js';
import { parseJson } from '../../http/text.js';
import { isObject, parseOwnJson } from '../json.js';
import { readRecord, type SavedRequest } from './record.js';

const MAX_FILE_MEBIBYTES = 256;

export interface LogEntry {
  /** In a JSON array, the position. Counted from 1. */
  readonly line: number;
  readonly saved: SavedRequest | Error;
}

export type SavedFile = { readonly single: SavedRequest } | { readonly log: Iterable<LogEntry> };

/** Reads one saved request or a log of them. `-` is standard input. */
export async function readSavedFile(path: string): Promise<SavedFile> {
  const name = path === '-' ? 'Standard input' : path;
  const text = decodeText(await readBytes(path, name));
  const lines = text.split(/\r\n?|\n/);
  const opening = lines.filter((line) => line.trim()).slice(0, 2);
  if (opening.length === 0) throw new UsageError(`${name} is empty.`);

  const document = parseJson(text);
  if (Array.isArray(document)) {
    return { log: document.map((record, index) => ({ line: index + 1, saved: readRecord(record) })) };
  }
  // The first line of a log that was cut, as by `tail -c`, is only part of one.
  const hasRecords = opening.some((line) => isObject(parseJson(line)));
  if (hasRecords && (document === undefined || /\.(jsonl|ndjson)$/i.test(path)))
    return { log: entries(lines) };

  const single =
    document !== undefined || /^\s*[{[]/.test(text) ? readRecord(parseOwnJson(text, name)) : readHead(lines);
  if (single instanceof Error) throw new UsageError(forTerminal(`${name} ${single.message}.`));
  return { single };
}

function* entries(lines: readonly string[]): Generator<LogEntry> {
  for (const [index, text] of lines.entries()) {
    if (text.trim()) yield { line: index + 1, saved: readRecord(parseJson(text)) };
  }
}

async function readBytes(path: string, name: string): Promise<Buffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of (path === '-'
      ? process.stdin
      : createReadStream(path)) as AsyncIterable<Buffer>) {
      size += chunk.length;
      if (size > MAX_FILE_MEBIBYTES * 2 ** 20)
        throw new Error(`it is over ${MAX_FILE_MEBIBYTES} MiB, so split it`);
      chunks.push(chunk);
    }
  } catch (error) {
    throw new UsageError(`Cannot read ${name}: ${messageOf(error)}.`);
  }
  return Buffer.concat(chunks);
}

const REQUEST_LINE = /^([A-Z-]+) +(\S+)(?: +HTTP\/[\d.]+)?$/i;
const FIELD_LINE = /^(:?[\w!#$%&'*+.^`|~-]+)[ \t]*:(.*)$/s;

/**
 * A raw HTTP head, with or without its request line. A body after it is ignored.
 * An error's message completes a sentence that starts with the file's name.
 */
function readHead(lines: readonly string[]): SavedRequest | Error {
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
