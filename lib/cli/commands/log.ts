import { once } from 'node:events';
import { InvalidArgumentError, Option } from 'commander';
import type { Outcome } from '../../audit/record.js';
import { messageOf, UsageError, warn } from '../../config/errors.js';
import { parseHostPattern } from '../../config/hosts.js';
import { historyFolder } from '../../history/files.js';
import type { HistoryQuery, HistoryRecord, Match } from '../../history/query.js';
import { searchFile, searchHistory } from '../../history/search.js';
import { type Grouping, summarise } from '../../history/summary.js';
import { forTerminal } from '../../refusal/escape.js';
import { type CommonOptions, defineCommand, settingsFor } from '../command.js';
import { table } from '../table.js';

interface LogOptions extends CommonOptions, Omit<HistoryQuery, 'id' | 'keyId' | 'text'> {
  readonly key?: string;
  readonly by?: Grouping;
  readonly json?: boolean;
  readonly csv?: boolean;
}

const OUTCOMES: readonly Outcome[] = ['allowed', 'refused', 'failed'];
const UNIT_MS: Record<string, number> = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };
const CSV_COLUMNS = [
  'time',
  'id',
  'agent',
  'uses',
  'method',
  'url',
  'outcome',
  'status',
  'code',
  'rule',
  'licences',
  'attribution',
  'keyId',
  'nonce',
  'cache',
  'account',
  'paid',
  'bytes',
  'ms',
  'probe',
  'damaged',
] as const;

export const command = defineCommand(
  'log',
  'Search the history of requests, or audit files.',
  'goodguest log --host news.example.com --since 3d',
)
  .argument('[file...]', "audit files, plain or .gz, in place of the state folder's history")
  .option('--host <host>', "example.com, or '*.example.com'", parseHost)
  .option('--agent <name>', 'the name of an agent')
  .addOption(new Option('--outcome <outcome>', 'what became of the request').choices(OUTCOMES))
  .option(
    '--since <time>',
    'a day or time (UTC unless it says otherwise), or an age such as 90m, 12h or 3d',
    parseTime,
  )
  .option('--until <time>', 'the same; the time itself is left out', parseTime)
  .option('--key <id>', 'the keyid of the signature')
  .option('--nonce <nonce>', 'the nonce of the signature; it finds probes too', (nonce) =>
    nonce.trim().replace(/^"|"$/g, ''),
  )
  .option('--attribution', 'only pages for which credit is owed')
  .option('--probes', "add the proxy's own requests")
  .addOption(new Option('--by <field>', 'sum the requests up').choices(['host', 'agent', 'code']))
  .addOption(new Option('--json', 'print one JSON line for each row').conflicts('csv'))
  .option('--csv', 'print CSV')
  .action(log);

async function log(files: string[], options: LogOptions): Promise<void> {
  const { by, json, csv } = options;
  const { host, agent, outcome, since, until, key: keyId, nonce, attribution, probes } = options;
  const query = { host, agent, outcome, since, until, keyId, nonce, attribution, probes };
  const found =
    files.length > 0
      ? searchFiles(files, query)
      : searchHistory(historyFolder(settingsFor(options).stateDir), query, warn);

  if (by) {
    const { columns, rows } = await summarise(found, by);
    const cells = [columns, ...rows.map((row) => columns.map((column) => String(row[column])))];
    return print(json ? rows.map((row) => JSON.stringify(row)) : csv ? cells.map(csvLine) : [table(cells)]);
  }
  if (csv) await print([csvLine(CSV_COLUMNS)]);
  const format = ({ record, line }: Match): string =>
    json ? line : csv ? csvLine(cellsOf(record)) : readable(record);
  let count = 0;
  for await (const matches of found) {
    count += matches.length;
    await print(matches.map(format));
    if (process.stdout.errored || process.stdout.destroyed) return;
  }
  if (count === 0 && !json && !csv) console.error('No request matches.');
}

async function* searchFiles(files: readonly string[], query: HistoryQuery): AsyncGenerator<Match[]> {
  for (const file of files) {
    try {
      yield* searchFile(file, query, warn);
    } catch (error) {
      throw new UsageError(`Cannot read the audit file ${file}: ${messageOf(error)}.`);
    }
  }
}

async function print(lines: readonly string[]): Promise<void> {
  if (lines.length > 0 && !process.stdout.write(`${lines.join('\n')}\n`))
    await once(process.stdout, 'drain').catch(() => {});
}

function readable(record: HistoryRecord): string {
  const { time, id, outcome, status, method, url, code, agent, probe, cache, damaged } = record;
  const notes = [
    code,
    cache && `cache ${cache}`,
    probe && `probe ${probe}`,
    agent && `for ${agent}`,
    damaged && 'damaged',
  ].filter(Boolean);
  return forTerminal([time, id, outcome.padEnd(7), status, `${method} ${url}`, ...notes].join('  '));
}

function cellsOf(record: HistoryRecord): string[] {
  const { uses, rule, licences, paid } = record;
  const cells = {
    ...record,
    uses: uses?.join(' '),
    rule: rule?.text,
    licences: licences?.join(' '),
    paid: paid && `${paid.amount} ${paid.currency}`,
  };
  return CSV_COLUMNS.map((column) => String(cells[column] ?? ''));
}

/** RFC 4180. An apostrophe keeps a spreadsheet from taking a cell for a formula. */
function csvLine(cells: readonly string[]): string {
  const quote = (cell: string): string => (/[",;]/.test(cell) ? `"${cell.replaceAll('"', '""')}"` : cell);
  return cells.map((cell) => quote(forTerminal(cell).replace(/^\s*[=+@-]/, "'$&"))).join(',');
}

function parseHost(text: string): string {
  const host = parseHostPattern(text.trim());
  if (host) return host;
  throw new InvalidArgumentError("Give a host such as example.com or '*.example.com'.");
}

function parseTime(typed: string): string {
  const text = typed.trim().toUpperCase();
  const [, count, unit = ''] = /^(\d{1,6}) ?([SMHD])$/.exec(text) ?? [];
  if (count) return new Date(Date.now() - Number(count) * (UNIT_MS[unit.toLowerCase()] ?? 0)).toISOString();
  const [, day, clock = '00:00', zone = 'Z'] =
    /^(\d{4}-\d\d-\d\d)(?:[T ](\d\d:\d\d(?::\d\d(?:\.\d+)?)?) ?(Z|[+-]\d\d:?\d\d)?)?$/.exec(text) ?? [];
  const time = new Date(`${day}T${clock}${zone}`);
  // Date would take 30 February for a day in March.
  if (!Number.isNaN(time.getTime()) && new Date(`${day}`).toISOString().startsWith(`${day}`))
    return time.toISOString();
  throw new InvalidArgumentError(
    'Give a time such as 2026-12-24 or 2026-12-24T09:30Z, or an age such as 3d.',
  );
}
