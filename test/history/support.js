import { gzipSync } from 'node:zlib';
import { newSegmentPath } from '#lib/history/files.js';
import { searchHistory } from '#lib/history/search.js';
import { HistoryWriter } from '#lib/history/writer.js';
import { writePrivateFile } from '#lib/store/private-files.js';

export const DAY = 86_400_000;

export function unexpected(message) {
  throw new Error(message);
}

export const lineOf = (id, more) =>
  `${JSON.stringify({ version: 2, time: new Date().toISOString(), id, url: 'http://a.test/', outcome: 'allowed', ...more })}\n`;

/** A function that writes one record, as one process does. */
export function writerIn(path, warn = unexpected) {
  const writer = new HistoryWriter(path, warn);
  return (id, { record, ...batch } = {}) =>
    writer.write({
      lines: id === undefined ? [] : [Buffer.from(lineOf(id, record))],
      documents: [],
      named: [],
      bounds: {},
      areBoundsNew: batch.bounds !== undefined,
      hasLock: true,
      ...batch,
    });
}

/** Leaves a segment with one record, as a process did at `time`. */
export function leaveSegment(path, id, time = Date.now(), more = {}) {
  const file = newSegmentPath(path, time);
  writePrivateFile(file, gzipSync(lineOf(id, { time: new Date(time).toISOString(), ...more })), {
    modifiedAt: time,
  });
  return file;
}

export const recordsIn = (path, onDamage = unexpected) =>
  [...searchHistory(path, {}, onDamage)].flat().map(({ record }) => record);
export const idsIn = (path, onDamage) => recordsIn(path, onDamage).map(({ id }) => id);
