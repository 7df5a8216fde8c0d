// The routes that read the history.
import * as z from 'zod';
import type { Activity } from '../../audit/activity.js';
import { parseHostPattern } from '../../config/hosts.js';
import type { Settings } from '../../config/schema.js';
import { explain } from '../../history/explain.js';
import { type HistoryQuery, type HistoryRecord, matcherFor } from '../../history/query.js';
import { pageOf } from '../../history/search.js';
import type { PageSearch, SearchResult } from '../../history/search-worker.js';
import { type HistorySearcher, TooManySearches } from '../../history/searcher.js';
import { redactSearch } from '../../history/text-search.js';
import { openReportZip } from '../../queries/report/download.js';
import { json, problem, type Reply } from './reply.js';

export interface HistorySources {
  readonly settings: () => Settings;
  readonly searcher: HistorySearcher;
  readonly activity: Activity;
}

const DEFAULT_COUNT = 50;
const MAX_COUNT = 200;
const NO_HISTORY = problem(404, 'No history is kept, as audit.keepDays is 0.');

// Each description completes the sentence "The parameter … takes".
const anyText = z.string().optional();
const id = z.string().toLowerCase();
const time = z.iso.datetime({ offset: true }).transform((typed) => new Date(typed).toISOString());
const optionalTime = time.optional().describe('a time such as 2026-12-24T09:30:00Z');
const host = z.string().transform(parseHostPattern).pipe(z.string());
const pageSize = z.coerce.number().int().min(1).max(MAX_COUNT);
const cursor = z
  .string()
  .transform((next) => next.split(','))
  .pipe(z.tuple([time, id]))
  .transform(([time, id]) => ({ time, id }))
  .optional()
  .describe('the time and the id of a record, as in "next"');

const FILTERS = z.strictObject({
  text: anyText,
  host: host.optional().describe('a host such as example.com or *.example.com'),
  agent: anyText,
  label: anyText,
  outcome: z.enum(['allowed', 'refused', 'failed']).optional().describe('allowed, refused or failed'),
  since: optionalTime,
  until: optionalTime,
  key: anyText,
  nonce: anyText,
  probes: z.stringbool().optional().describe('true or false'),
});
const HISTORY_PARAMETERS = FILTERS.extend({
  count: pageSize.default(DEFAULT_COUNT).describe(`a whole number from 1 to ${MAX_COUNT}`),
  before: cursor,
  after: cursor,
  recordedSince: optionalTime,
});
const WHY_PARAMETERS = z.strictObject({ id: id.describe("a request's id"), time: optionalTime });

/** One page of the records that match, newest first. */
export async function answerHistory(
  { settings, searcher }: HistorySources,
  query: URLSearchParams,
  signal: AbortSignal,
): Promise<Reply> {
  if (settings().audit.keepDays === 0) return NO_HISTORY;
  return answerPage(settings(), query, (search) => searcher.page(search, signal));
}

/** The same of the latest requests, which are in memory even when no history is kept. */
export function answerLatest({ settings, activity }: HistorySources, query: URLSearchParams): Promise<Reply> {
  return answerPage(settings(), query, (search) =>
    Promise.resolve({
      found: pageOf(activity.records().filter(matcherFor(search.query)), search),
      damage: [],
    }),
  );
}

/** What `goodguest report` writes, as a ZIP file. */
export async function answerReport(
  { settings, searcher }: HistorySources,
  query: URLSearchParams,
  signal: AbortSignal,
): Promise<Reply> {
  const filters = parse(FILTERS, query);
  if (typeof filters === 'string') return problem(400, filters);
  if (settings().audit.keepDays === 0) return NO_HISTORY;
  return openReportZip(searcher, settings(), queryOf(filters, settings()), signal).then(
    (file) => ({
      status: 200,
      type: 'application/zip',
      headers: { 'content-disposition': 'attachment; filename="goodguest-report.zip"' },
      body: file.createReadStream(),
    }),
    answerFailure,
  );
}

/** What `goodguest why` says. The latest requests are in memory too, for when no history is kept. */
export async function answerWhy(
  { settings, searcher, activity }: HistorySources,
  query: URLSearchParams,
  signal: AbortSignal,
): Promise<Reply> {
  const parsed = parse(WHY_PARAMETERS, query);
  if (typeof parsed === 'string') return problem(400, parsed);
  const latest = activity.records().find(({ id }) => id === parsed.id);
  const search = { id: parsed.id, time: parsed.time ?? latest?.time };
  const isKept = settings().audit.keepDays !== 0;
  const finding = isKept
    ? searcher.record(search, signal)
    : Promise.resolve({ found: undefined, damage: [] });
  return finding.then(({ found, damage }) => {
    const record = found ?? latest;
    if (record) return json({ record, explanation: explain(record), damage });
    return problem(404, ['No request has that id.', ...damage].join(' '));
  }, answerFailure);
}

async function answerPage(
  settings: Settings,
  query: URLSearchParams,
  find: (search: PageSearch) => Promise<SearchResult<HistoryRecord[]>>,
): Promise<Reply> {
  const parsed = parse(HISTORY_PARAMETERS, query);
  if (typeof parsed === 'string') return problem(400, parsed);
  const { count, before, after, recordedSince, ...filters } = parsed;
  const asOf = new Date().toISOString();
  const search = { query: queryOf(filters, settings), count: count + 1, before, after, recordedSince };
  return find(search).then(({ found, damage }) => {
    const records = found.slice(0, count);
    const last = found.length > count ? records.at(-1) : undefined;
    const next = last && `${last.time},${last.id}`;
    return json({ records: after ? records.reverse() : records, next, asOf, damage });
  }, answerFailure);
}

function queryOf(
  { key: keyId, text, ...filters }: z.output<typeof FILTERS>,
  { services }: Settings,
): HistoryQuery {
  return { ...filters, keyId, text: text && redactSearch(text, services) };
}

function answerFailure(error: unknown): Reply {
  if (!(error instanceof TooManySearches)) throw error;
  return problem(503, 'Too many searches are under way. Try again in a moment.', { 'retry-after': '1' });
}

/** The values, or a sentence on what is wrong with them. A parameter that is empty counts as left out. */
function parse<Schema extends z.ZodObject>(
  schema: Schema,
  query: URLSearchParams,
): z.output<Schema> | string {
  const given = Array.from(query, ([name, value]) => [name, value.trim()] as const).filter(
    ([, value]) => value,
  );
  const values = Object.fromEntries(given);
  if (Object.keys(values).length < given.length) return 'Give each parameter once.';
  const result = schema.safeParse(values);
  if (result.success) return result.data;
  const name = String(result.error.issues[0]?.path[0]);
  const takes = (schema.shape[name] as z.ZodType | undefined)?.description;
  return takes
    ? `The parameter ${name} takes ${takes}.`
    : `This route takes the parameters ${Object.keys(schema.shape).join(', ')}.`;
}
