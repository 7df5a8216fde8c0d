import { closeSync, fstatSync, mkdtempSync, openSync, readSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import type { SeenRefusal } from './refusal-notes.js';

const POLL_MS = 200;
const MAX_LINE_BYTES = 256 * 1024;

export interface RefusalFile {
  readonly path: string;
  /** Reads what is left, and removes the file. */
  close(): void;
}

/** A private file to which the shims append a line of JSON for each refusal that a running proxy gives them. */
export function followRefusalFile(onRefusal: (refusal: SeenRefusal) => void): RefusalFile {
  const folder = mkdtempSync(resolve(tmpdir(), 'goodguest-'));
  const path = join(folder, 'refusals.jsonl');
  const file = openSync(path, 'wx+', 0o600);
  const buffer = Buffer.alloc(MAX_LINE_BYTES);
  let position = 0;

  const readNewLines = (): void => {
    for (const { size } = fstatSync(file); position < size;) {
      const read = buffer.subarray(0, readSync(file, buffer, { position }));
      const whole = read.lastIndexOf('\n') + 1;
      // Half a line waits for its end, unless it is too long to be a refusal.
      if (whole === 0 && read.length < buffer.length) return;
      position += whole || read.length;
      for (const line of read.toString('utf8', 0, whole).split('\n')) {
        const refusal = line && parseRefusal(line);
        if (refusal) onRefusal(refusal);
      }
    }
  };
  const timer = setInterval(readNewLines, POLL_MS).unref();
  return {
    path,
    close() {
      clearInterval(timer);
      readNewLines();
      closeSync(file);
      rmSync(folder, { recursive: true, force: true });
    },
  };
}

/** The agent can write to the file too, so a line may hold anything. */
function parseRefusal(line: string): SeenRefusal | undefined {
  try {
    const { code, url, fix } = JSON.parse(line) as Record<string, unknown>;
    if (typeof code !== 'string' || !/^[a-z-]{1,40}$/.test(code) || typeof url !== 'string') return undefined;
    return { code, url, fix: typeof fix === 'string' ? fix : undefined };
  } catch {
    return undefined;
  }
}
