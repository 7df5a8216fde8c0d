// How much a history keeps. The bounds are stored with it, so that a command with no settings cuts nothing.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parseJson } from '../http/text.js';
import { writePrivateFile } from '../store/private-files.js';
import { listSegments } from './files.js';

export interface Bounds {
  readonly keepDays: number;
  readonly keepMegabytes: number;
}

/** Those that the operator has set. */
export type ExplicitBounds = { readonly [Name in keyof Bounds]?: number | undefined };

export const DEFAULT_BOUNDS: Bounds = { keepDays: 30, keepMegabytes: 1024 };
/** The age limit of a history whose bounds are unknown: long enough to cut nothing that was meant to stay. */
const UNKNOWN_KEEP_DAYS = 3650;

const pathIn = (folder: string): string => join(folder, 'bounds.json');

/** `undefined` if there are none, or they cannot be read. */
export function readBounds(folder: string): Bounds | undefined {
  try {
    const { keepDays, keepMegabytes } = parseJson(readFileSync(pathIn(folder), 'utf8')) as Bounds;
    return keepDays > 0 && keepMegabytes > 0 ? { keepDays, keepMegabytes } : undefined;
  } catch {
    return undefined;
  }
}

export function withExplicit(bounds: Bounds, { keepDays, keepMegabytes }: ExplicitBounds): Bounds {
  return { keepDays: keepDays ?? bounds.keepDays, keepMegabytes: keepMegabytes ?? bounds.keepMegabytes };
}

/** For a history with no stored bounds. If it has records, as one of 0.2.0 has, its bounds may have been any. */
export function assumedBounds(folder: string): Bounds {
  const segments = listSegments(folder);
  if (segments.length === 0) return DEFAULT_BOUNDS;
  const megabytes = Math.ceil(segments.reduce((sum, { bytes }) => sum + bytes, 0) / 2 ** 20);
  return {
    keepDays: UNKNOWN_KEEP_DAYS,
    keepMegabytes: Math.max(DEFAULT_BOUNDS.keepMegabytes, 2 * megabytes),
  };
}

/** Those that a process with these settings applies. */
export function boundsInForce(folder: string, explicit: ExplicitBounds): Bounds {
  if (explicit.keepDays === 0) return withExplicit(DEFAULT_BOUNDS, explicit);
  return readBounds(folder) ?? withExplicit(assumedBounds(folder), explicit);
}

export function storeBounds(folder: string, bounds: Bounds): void {
  writePrivateFile(pathIn(folder), `${JSON.stringify(bounds)}\n`);
}
