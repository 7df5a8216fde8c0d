// The flags with which `log` and `report` select records.
import { type Command, InvalidArgumentError, Option } from 'commander';
import type { Outcome } from '../audit/record.js';
import { parseHostPattern } from '../config/hosts.js';
import type { HistoryQuery } from '../history/query.js';
import { redactSearch, unquote } from '../history/text-search.js';
import type { CommonOptions } from './command.js';

export interface HistoryFlags extends CommonOptions, Omit<HistoryQuery, 'id' | 'keyId'> {
  readonly key?: string;
}

const OUTCOMES: readonly Outcome[] = ['allowed', 'refused', 'failed'];
const UNIT_MS: Record<string, number> = { s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };
const MAX_LABEL_LENGTH = 100;

export function withHistoryFlags(command: Command): Command {
  return command
    .option('--text <text>', 'words to find, such as part of a URL, a status, a rule or an id')
    .option('--host <host>', "example.com, or '*.example.com'", parseHost)
    .option('--agent <name>', 'the name of an agent')
    .option('--label <name>', 'the label that run or mcp was given', parseLabel)
    .addOption(new Option('--outcome <outcome>', 'what became of the request').choices(OUTCOMES))
    .option(
      '--since <time>',
      'a day or time (UTC unless it says otherwise), or an age such as 90m, 12h or 3d',
      parseTime,
    )
    .option('--until <time>', 'the same; the time itself is left out', parseTime)
    .option('--key <id>', 'the keyid of the signature', unquote)
    .option('--nonce <nonce>', 'the nonce of the signature; it finds probes too', unquote)
    .option('--attribution', 'only pages for which credit is owed')
    .option('--probes', "add the proxy's own requests");
}

export function queryOf(flags: HistoryFlags): HistoryQuery {
  const { host, agent, label, outcome, since, until, key: keyId, nonce, attribution, probes } = flags;
  const text = flags.text && redactSearch(flags.text);
  return { text, host, agent, label, outcome, since, until, keyId, nonce, attribution, probes };
}

export function parseLabel(typed: string, earlier?: string): string {
  const label = typed.trim();
  if (earlier !== undefined) throw new InvalidArgumentError('A record has one label, so give the flag once.');
  if (label && label.length <= MAX_LABEL_LENGTH && !/\p{Cc}/u.test(label)) return label;
  throw new InvalidArgumentError(`Give a name of 1 to ${MAX_LABEL_LENGTH} characters, on one line.`);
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
