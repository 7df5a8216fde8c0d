import { createReadStream } from 'node:fs';
import { messageOf, UsageError } from '../../config/usage-error.js';
import { forTerminal } from '../../refusal/escape.js';
import { decodeText } from '../../terms/text.js';
import { isObject, parseJson, parseOwnJson } from '../json.js';
import { readHead } from './head.js';
import { readRecord, type SavedRequest } from './record.js';

const LARGEST_MEBIBYTES = 256;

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
      if (size > LARGEST_MEBIBYTES * 2 ** 20)
        throw new Error(`it is over ${LARGEST_MEBIBYTES} MiB, so split it`);
      chunks.push(chunk);
    }
  } catch (error) {
    throw new UsageError(`Cannot read ${name}: ${messageOf(error)}.`);
  }
  return Buffer.concat(chunks);
}
