// Runs one search for a `HistorySearcher`, and ends.
import { parentPort, workerData } from 'node:worker_threads';
import { type FullRecord, withDocuments } from './explain.js';
import type { HistoryQuery, HistoryRecord } from './query.js';
import { rankSites, type RefusedSite } from './ranking.js';
import { findPage, findRecord, type Paging, searchHistory } from './search.js';

export interface PageSearch extends Paging {
  readonly query: HistoryQuery;
}

export interface RecordSearch {
  readonly id: string;
  /** The record's own, if known. It spares reading all that came later. */
  readonly time?: string;
}

type SearchJob = { readonly folder: string } & (
  { page: PageSearch } | { record: RecordSearch } | { ranking: true }
);

export interface SearchResult<Found> {
  readonly found: Found;
  /** A sentence on each file that could not be read in full. */
  readonly damage: readonly string[];
}

const damage: string[] = [];
const onDamage = (message: string): void => void damage.push(message);

function run(job: SearchJob): HistoryRecord[] | RefusedSite[] | FullRecord | undefined {
  const { folder } = job;
  if ('page' in job) return findPage(folder, job.page.query, onDamage, job.page);
  if ('ranking' in job) return rankSites(searchHistory(folder, { outcome: 'refused' }, onDamage));
  const record = findRecord(folder, job.record.id, onDamage, job.record.time);
  return record && withDocuments(folder, record);
}

parentPort?.postMessage({ found: run(workerData as SearchJob), damage });
