import { type FileHandle, mkdir, mkdtemp, open, readdir, rm, stat } from 'node:fs/promises';
import { join } from 'node:path';
import type { Settings } from '../../config/schema.js';
import type { HistoryQuery } from '../../history/query.js';
import type { HistorySearcher } from '../../history/searcher.js';
import type { ReportRequest } from './report.js';

export interface ZipJob {
  readonly request: ReportRequest;
  readonly zipPath: string;
}

const ABANDONED_MS = 3_600_000;

/** Makes a report on another thread, as a ZIP file that is gone once it is closed. */
export async function openReportZip(
  searcher: HistorySearcher,
  { stateDir, audit }: Settings,
  query: HistoryQuery,
  signal: AbortSignal,
): Promise<FileHandle> {
  // In a container, the state folder may be the only place that can be written.
  const scratch = join(stateDir, 'history', 'reports');
  await mkdir(scratch, { recursive: true, mode: 0o700 });
  await removeAbandoned(scratch);
  const directory = await mkdtemp(join(scratch, 'report-'));
  try {
    const job: ZipJob = {
      request: { query, bounds: audit, directory },
      zipPath: join(directory, 'report.zip'),
    };
    await searcher.inWorker('dist/queries/report/worker.js', job, signal);
    return await open(job.zipPath);
  } finally {
    await rm(directory, { recursive: true, force: true });
  }
}

/** A process that was killed leaves its folder. */
async function removeAbandoned(scratch: string): Promise<void> {
  for (const name of await readdir(scratch)) {
    const stats = await stat(join(scratch, name)).catch(() => undefined);
    if (stats && Date.now() - stats.mtimeMs > ABANDONED_MS)
      await rm(join(scratch, name), { recursive: true, force: true });
  }
}
