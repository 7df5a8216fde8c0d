import type { Outcome } from '../signature/verify/failure.js';
import type { IpAddress } from './ip-list.js';
import type { LogEntry } from './saved/file.js';
import { type Checks, type Finding, verifySaved } from './verify-saved.js';

/** Lines judged at once, so that their DNS queries overlap. */
const WINDOW = 32;

export type LineFinding = { readonly line: number } & (Finding | { readonly error: string });

/** The requests that share an agent and an outcome, with the first of them as an example. */
export interface Group {
  readonly agent?: string;
  readonly outcome: Outcome;
  count: number;
  readonly line: number;
  readonly detail: string;
}

export interface Summary {
  readonly requests: number;
  /** Lines that hold no request. */
  readonly unreadable: number;
  /** Signed requests with no recorded time. */
  readonly untimed: number;
  readonly outcomes: Readonly<Record<Outcome, number>>;
  /** The largest first. */
  readonly groups: readonly Group[];
}

/** Judges each line at its own time, and reports them in order. `fallback` fills in what a line lacks. */
export async function verifyLog(
  entries: Iterable<LogEntry>,
  checks: Checks,
  fallback: { readonly at: number; readonly ip?: IpAddress },
  report: (finding: LineFinding) => void,
): Promise<Summary> {
  const outcomes = { verified: 0, invalid: 0, expired: 0, unknown_bot: 0, unverified: 0, unsigned: 0 };
  const counts = { requests: 0, unreadable: 0, untimed: 0 };
  const groups = new Map<string, Group>();

  async function judgeLine({ line, saved }: LogEntry): Promise<LineFinding> {
    if (saved instanceof Error) return { line, error: `Line ${line} ${saved.message}.` };
    const { request, at = fallback.at, ip = fallback.ip } = saved;
    const finding = await verifySaved({ request, at, ip }, checks);
    if (saved.at === undefined && finding.signatures.length > 0) counts.untimed++;
    return { line, ...finding };
  }

  function tally(finding: LineFinding): void {
    report(finding);
    counts['error' in finding ? 'unreadable' : 'requests']++;
    if ('error' in finding) return;
    const { agent, outcome, line, detail } = finding;
    const key = `${outcome} ${agent}`;
    const group = groups.get(key) ?? { agent, outcome, count: 0, line, detail };
    groups.set(key, group);
    group.count++;
    outcomes[outcome]++;
  }

  const pending: Promise<LineFinding>[] = [];
  for (const entry of entries) {
    pending.push(judgeLine(entry));
    const oldest = pending.length >= WINDOW && pending.shift();
    if (oldest) tally(await oldest);
  }
  for (const finding of pending) tally(await finding);
  return { ...counts, outcomes, groups: [...groups.values()].sort((a, b) => b.count - a.count) };
}
