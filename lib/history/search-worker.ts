// Runs one search for a `HistorySearcher`, and ends.
import { parentPort, workerData } from 'node:worker_threads';
import { type FullRecord, withDocuments } from './explain.js';
import type { HistoryQuery, HistoryRecord } from './query.js';
import { type Cursor, findRecord, newestRecords } from './search.js';

export interface PageSearch {
  readonly query: HistoryQuery;
  readonly count: number;
  /** The last record of the page before. */
  readonly before?: Cursor;
}

export interface RecordSearch {
  readonly id: string;
  /** The record's own, if known. It spares reading all that came later. */
  readonly time?: string;
}

type SearchJob = { readonly folder: string } & ({ page: PageSearch } | { record: RecordSearch });

export interface SearchResult<Found> {
  readonly found: Found;
  /** A sentence on each file that could not be read in full. */
  readonly damage: readonly string[];
}

const damage: string[] = [];
const onDamage = (message: string): void => void damage.push(message);

function run(job: SearchJob): HistoryRecord[] | FullRecord | undefined {
  const { folder } = job;
  if ('page' in job) return newestRecords(folder, job.page.query, onDamage, job.page.count, job.page.before);
  const record = findRecord(folder, job.record.id, onDamage, job.record.time);
  return record && withDocuments(folder, record);
}

parentPort?.postMessage({ found: run(workerData as SearchJob), damage });
