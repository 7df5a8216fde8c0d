import { forTerminal } from '../refusal/escape.js';
import { clip } from '../refusal/refusal.js';
import { formatTime } from '../signature/verify/parameters.js';
import type { Audit } from './audit.js';
import type { Verification } from './judge.js';
import type { Summary } from './log.js';
import type { Finding } from './verify-saved.js';

/** Anyone can make up agents, so the table is cut; the JSON form has every group. */
const MOST_GROUPS = 50;

type Row = readonly (string | undefined)[];

export function describeFinding(finding: Finding): string {
  const { outcome, detail, signatures, address = [], at } = finding;
  const parts =
    signatures.length > 1 ? signatures.flatMap((one) => ['', ...section(one, `${one.label}: `, at)]) : [];
  const checks = table(address.map(({ check, result, detail }) => [check, result, detail]));
  return asText([
    ...(parts.length > 0 ? [`${outcome}: ${detail}`, ...parts] : section(finding, '', at)),
    ...(outcome === 'verified' && checks.length > 1 ? indented(checks) : []),
  ]);
}

function section(
  { outcome, detail, step, agent, keyId, base }: Verification,
  label: string,
  at: number,
): string[] {
  const facts = [
    ['Failed step', step],
    ['Agent', agent && clip(agent)],
    ['Key id', keyId && clip(keyId)],
    ['Judged at', keyId && formatTime(at)],
    ['To trust it', step === 'trust' ? 'name that agent in --trust, or give its keys in --keys' : undefined],
  ];
  return [
    `${label}${outcome}: ${detail}`,
    ...indented(table(facts.filter(([, value]) => value))),
    ...(step && base ? baseLines('Signature base, as rebuilt:', base) : []),
  ];
}

export function describeSummary(
  { requests, unreadable, untimed, outcomes, groups }: Summary,
  at: number,
): string {
  const rows = groups.slice(0, MOST_GROUPS).map(({ agent, outcome, count, line, detail }) => {
    const example = outcome === 'verified' ? '' : `line ${line}: ${detail}`;
    return [agent ? clip(agent) : '(none)', outcome, String(count), example];
  });
  const totals = Object.entries(outcomes).flatMap(([outcome, count]) => (count ? `${count} ${outcome}` : []));
  return asText([
    ...table([['Agent', 'Outcome', 'Requests', 'First failure'], ...rows]),
    ...(groups.length > MOST_GROUPS ? [`and ${groups.length - MOST_GROUPS} smaller groups; see --json`] : []),
    '',
    `${counted(requests, 'request')}${totals.length > 0 ? `: ${totals.join(', ')}` : ''}.`,
    ...(unreadable ? [`${counted(unreadable, 'line')} could not be read.`] : []),
    ...(untimed
      ? [`${counted(untimed, 'signed request')} had no recorded time; ${formatTime(at)} was used.`]
      : []),
  ]);
}

export function describeAudit(audit: Audit): string {
  const { url, status, mediaType, cacheControl, cacheSeconds, keys, problems, warnings } = audit;
  const age = cacheSeconds === undefined ? 'not stated' : `${Math.round(cacheSeconds)} s`;
  const share = (count: number): string => `${count} of ${keys.length}`;
  const head = [
    ['Status', String(status)],
    ['Media type', clip(mediaType ?? 'not stated')],
    ['Cache age', cacheControl ? `${age} (${clip(cacheControl)})` : age],
  ];
  const totals = [
    ['Keys', String(keys.length)],
    ['kid is thumbprint', share(keys.filter(({ kidIsThumbprint }) => kidIsThumbprint).length)],
    ['Valid proofs', share(keys.filter(({ proof }) => proof.status === 'valid').length)],
  ];
  const rows = keys.map(({ thumbprint, kid, kidIsThumbprint, proof }) => [
    thumbprint,
    kidIsThumbprint ? 'the same' : kid === undefined ? 'none' : JSON.stringify(clip(kid)),
    proof.status === 'valid' ? `valid until ${formatTime(proof.expires ?? 0)}` : proof.status,
  ]);
  return asText([
    url,
    ...indented(table([...(status ? head : []), ...(keys.length > 0 ? totals : [])])),
    ...(keys.length > 0 ? ['', ...indented(table([['Thumbprint', 'kid', 'Proof'], ...rows]))] : []),
    ...keys.flatMap(({ thumbprint, proof: { base } }) =>
      base ? baseLines(`Signature base of the proof of ${thumbprint}, as rebuilt:`, base) : [],
    ),
    '',
    ...problems.map((problem) => `Problem: ${problem}`),
    ...warnings.map((warning) => `Warning: ${warning}`),
    `${counted(problems.length, 'problem')}, ${counted(warnings.length, 'warning')}.`,
  ]);
}

/** Not indented, so that it can be copied and compared as it is. */
function baseLines(title: string, base: string): string[] {
  return ['', title, ...base.split('\n')];
}

function table(rows: readonly Row[]): string[] {
  const widths = rows[0]?.map((_, column) => Math.max(...rows.map((row) => row[column]?.length ?? 0))) ?? [];
  return rows.map((row) =>
    row
      .map((cell = '', column) => cell.padEnd(widths[column] ?? 0))
      .join('  ')
      .trimEnd(),
  );
}

function indented(lines: readonly string[]): string[] {
  return lines.map((line) => `  ${line}`);
}

function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

function asText(lines: readonly string[]): string {
  return lines.map(forTerminal).join('\n');
}
