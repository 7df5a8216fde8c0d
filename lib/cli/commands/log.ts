import { once } from 'node:events';
import { Option } from 'commander';
import { messageOf, UsageError, warn } from '../../config/errors.js';
import { historyFolder } from '../../history/files.js';
import type { HistoryQuery, HistoryRecord, Match } from '../../history/query.js';
import { searchFile, searchHistory } from '../../history/search.js';
import { type Grouping, summarise } from '../../history/summary.js';
import { csvLine, forTerminal } from '../../refusal/escape.js';
import { defineCommand, settingsFor } from '../command.js';
import { type HistoryFlags, queryOf, withHistoryFlags } from '../history-flags.js';
import { table } from '../table.js';

interface LogOptions extends HistoryFlags {
  readonly by?: Grouping;
  readonly json?: boolean;
  readonly csv?: boolean;
}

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
  'label',
  'productToken',
] as const;

export const command = withHistoryFlags(
  defineCommand(
    'log',
    'Search the history of requests, or audit files.',
    'goodguest log --host news.example.com --since 3d',
  ),
)
  .argument('[file...]', "audit files, plain or .gz, in place of the state folder's history")
  .addOption(new Option('--by <field>', 'sum the requests up').choices(['host', 'agent', 'code']))
  .addOption(new Option('--json', 'print one JSON line for each row').conflicts('csv'))
  .option('--csv', 'print CSV')
  .action(log);

async function log(files: string[], options: LogOptions): Promise<void> {
  const { by, json, csv } = options;
  const query = queryOf(options);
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
  const { time, id, outcome, status, method, url, code, agent, label, probe, cache, damaged } = record;
  const notes = [
    code,
    cache && `cache ${cache}`,
    probe && `probe ${probe}`,
    agent && `for ${agent}`,
    label && `label ${label}`,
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
