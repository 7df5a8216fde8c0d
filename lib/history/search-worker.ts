// Runs one search for a `HistorySearcher`, and ends.
import { parentPort, workerData } from 'node:worker_threads';
import type { AuditRecord } from '../audit/record.js';
import { type FullRecord, withDocuments } from './explain.js';
import { findRecord, type HistoryQuery, newestRecords } from './search.js';

export interface PageSearch {
  readonly query: HistoryQuery;
  readonly count: number;
  /** The last record of the page before. */
  readonly before?: Pick<AuditRecord, 'time' | 'id'>;
}

export interface RecordSearch {
  readonly id: string;
  /** The record's own, if known. It spares reading all that came later. */
  readonly time?: string;
}

export type SearchJob = { readonly folder: string } & ({ page: PageSearch } | { record: RecordSearch });

async function run(job: SearchJob): Promise<AuditRecord[] | FullRecord | undefined> {
  const { folder } = job;
  if ('page' in job) return newestRecords(folder, job.page.query, job.page.count, job.page.before);
  const { id, time } = job.record;
  const record = await findRecord(folder, id, time);
  return record && withDocuments(folder, record);
}

parentPort?.postMessage(await run(workerData as SearchJob));
