// The report for a lawyer or a publisher: what was fetched, under which terms, and what was refused.
import { writeFileSync } from 'node:fs';
import { join, sep } from 'node:path';
import { boundsInForce, type ExplicitBounds } from '../../history/bounds.js';
import { listSegments } from '../../history/files.js';
import { type HistoryQuery, type Match, termsOf } from '../../history/query.js';
import { searchHistory } from '../../history/search.js';
import { CsvFile } from './csv.js';
import { DocumentCopier } from './documents.js';
import { Excerpt } from './excerpt.js';
import { replaceReport } from './folder.js';
import { renderHtml } from './html.js';
import { type Page, PAGE_COLUMNS, pageOf } from './page.js';
import { SITE_COLUMNS, siteOf } from './site.js';
import { SiteSorter } from './site-sorter.js';
import { counted } from './wording.js';

export interface ReportRequest {
  readonly query: HistoryQuery;
  readonly bounds: ExplicitBounds;
  readonly directory: string;
}

export interface ReportResult {
  readonly requests: number;
  readonly sites: number;
  /** A sentence on each thing that should be in the report, and is not. */
  readonly faults: readonly string[];
}

const MAX_DAMAGE_NOTES = 20;
const SPREADSHEET_ROWS = 2 ** 20 - 1;

/** It blocks until it is done. `onProgress` is called often, with how many requests and sites are written. */
export function writeReport(
  history: string,
  { query, bounds, directory }: ReportRequest,
  onProgress?: (requests: number, sites: number) => void,
): ReportResult {
  return replaceReport(directory, (draft) => {
    const damage: string[] = [];
    // The reader may be an outsider, who has no use for this machine's paths.
    const onDamage = (note: string): void =>
      void damage.push(note.replace(history + sep, "The history's file "));
    const documents = new DocumentCopier(history, draft);
    const pagesCsv = new CsvFile(join(draft, 'pages.csv'), PAGE_COLUMNS);
    const sitesCsv = new CsvFile(join(draft, 'sites.csv'), SITE_COLUMNS);
    const sorter = new SiteSorter(join(draft, 'sites.unsorted'));
    const excerpt = new Excerpt();
    let [requests, sites] = [0, 0];
    try {
      for (const matches of searchHistory(history, query, onDamage)) {
        for (const match of matches) {
          const page = readPage(match, documents);
          pagesCsv.add(page);
          sorter.add(siteOf(page));
          excerpt.addPage(page);
        }
        requests += matches.length;
        onProgress?.(requests, sites);
      }
      for (const site of sorter.sorted()) {
        sitesCsv.add(site);
        excerpt.addSite(site);
        sites++;
        onProgress?.(requests, sites);
      }
    } finally {
      sorter.close();
    }
    pagesCsv.flush();
    sitesCsv.flush();

    const faults = damage.slice(0, MAX_DAMAGE_NOTES);
    if (damage.length > faults.length)
      faults.push(`In all, ${damage.length} of the history's files are damaged.`);
    if (documents.incomplete > 0)
      faults.push(
        `For ${counted(documents.incomplete, 'request')}, a governing document is missing from the history or damaged. pages.csv names each.`,
      );
    const limits = [...faults, describeReach(history, bounds)];
    if (requests > SPREADSHEET_ROWS)
      limits.push(`A spreadsheet opens only the first ${counted(SPREADSHEET_ROWS, 'row')} of pages.csv.`);
    writeFileSync(join(draft, 'index.html'), renderHtml({ query, sites, excerpt, limits, folder: draft }));
    return { requests, sites, faults };
  });
}

function readPage(match: Match, documents: DocumentCopier): Page {
  const { time, id, method, url, outcome, status, damaged } = match.record;
  try {
    return pageOf(match.record, documents.copy(termsOf(match)));
  } catch (error) {
    if (!damaged) throw error;
    return pageOf({ time, id, method, url, outcome, status, damaged, bytes: 0, ms: 0 }, []);
  }
}

/** Pruning leaves no trace, so every report says how far back the history goes. */
function describeReach(history: string, explicit: ExplicitBounds): string {
  const [oldest] = listSegments(history);
  const start = oldest
    ? `The history goes back to ${new Date(oldest.startedAt).toISOString().slice(0, 10)}.`
    : 'The history is empty.';
  if (explicit.keepDays === 0) return `${start} It is switched off, so requests are not being recorded.`;
  const { keepDays, keepMegabytes } = boundsInForce(history, explicit);
  return `${start} Records are deleted after ${counted(keepDays, 'day')}, or sooner once they take ${keepMegabytes} MB, so any earlier request is not here.`;
}
