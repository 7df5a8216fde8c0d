import { join } from 'node:path';
import { messageOf, UsageError, warn } from '../../config/errors.js';
import { historyFolder } from '../../history/files.js';
import { type ReportResult, writeReport } from '../../queries/report/report.js';
import { counted } from '../../queries/report/wording.js';
import { forTerminal } from '../../refusal/escape.js';
import { defineCommand, settingsFor } from '../command.js';
import { tuneHeap } from '../heap.js';
import { type HistoryFlags, queryOf, withHistoryFlags } from '../history-flags.js';

const PROGRESS_MS = 100;
const CLEAR_LINE = '\r\x1b[K';

export const command = withHistoryFlags(
  defineCommand(
    'report',
    'Write what was fetched, and under which terms, for a lawyer or a publisher.',
    'goodguest report evidence --label nightly',
  ),
)
  .argument('<dir>', 'the folder for index.html, sites.csv, pages.csv and documents/')
  .action(report);

function report(directory: string, options: HistoryFlags): void {
  const { stateDir, audit } = settingsFor(options);
  const history = historyFolder(stateDir);
  const { isTTY } = process.stderr;
  let result: ReportResult;
  try {
    const request = { query: queryOf(options), bounds: audit, directory };
    result = writeReport(history, request, progressListener(isTTY));
  } catch (error) {
    if (!(error instanceof Error && 'syscall' in error)) throw error;
    throw new UsageError(`Cannot write the report to ${directory}: ${messageOf(error)}.`);
  } finally {
    if (isTTY) process.stderr.write(CLEAR_LINE);
  }
  const { requests, sites, faults } = result;
  faults.forEach((fault) => warn(fault));
  if (requests === 0) warn(`No request in ${history} matches, so the report is empty.`);
  const page = join(directory, 'index.html');
  console.log(forTerminal(`Wrote ${page}: ${counted(requests, 'request')} to ${counted(sites, 'site')}.`));
}

function progressListener(isShown: boolean): (requests: number, sites: number) => void {
  const limitHeap = tuneHeap();
  let dueAt = 0;
  return (requests, sites) => {
    if (performance.now() < dueAt) return;
    dueAt = performance.now() + PROGRESS_MS;
    limitHeap();
    if (!isShown) return;
    const summed = sites > 0 ? `, ${counted(sites, 'site')}` : '';
    process.stderr.write(`${CLEAR_LINE}Writing the report: ${counted(requests, 'request')}${summed}`);
  };
}
