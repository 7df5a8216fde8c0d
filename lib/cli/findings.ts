import { forTerminal } from '../refusal/escape.js';
import { clip } from '../refusal/refusal.js';
import { formatSeconds } from '../signature/lifetimes.js';
import type { DirectoryAudit } from '../verifier/audit.js';
import type { LogSummary, NameGroup, SavedVerification } from '../verifier/saved/verify.js';
import type { Verification } from '../verifier/verification.js';
import { tableLines } from './table.js';

/** Anyone can make up agents and names, so the tables are cut; the JSON form has every group. */
const MAX_GROUPS = 50;

export function describeVerification(verification: SavedVerification): string {
  const { outcome, detail, signatures, address = [], claim, warnings = [], at } = verification;
  const parts =
    signatures.length > 1 ? signatures.flatMap((one) => ['', ...section(one, `${one.label}: `, at)]) : [];
  // The first line of an unsigned request already tells of each check, unless one of several passed.
  const checks = signatures.length > 0 || (outcome === 'verified' && address.length > 1) ? address : [];
  const more = [
    ...(claim ? [['Claimed name', `${claim.name}: ${claim.result.replace('_', ' ')}`]] : []),
    ...checks.map(({ check, result, detail }) => [check, `${result}: ${detail}`]),
    ...warnings.map((warning) => ['Warning', warning]),
  ];
  if (parts.length === 0) return asText(section(verification, '', at, more));
  return asText([`${outcome}: ${detail}`, ...indented(tableLines(more)), ...parts]);
}

function section(
  { outcome, detail, step, agent, keyId, base }: Verification,
  label: string,
  at: number,
  more: readonly string[][] = [],
): string[] {
  const facts = [
    ['Failed step', step],
    ['Agent', agent && clip(agent)],
    ['Key id', keyId && clip(keyId)],
    ['Judged at', keyId && formatSeconds(at)],
    [
      'To trust it',
      step === 'trust' && agent ? 'name that agent in --trust, or give its keys in --keys' : undefined,
    ],
    ...more,
  ];
  return [
    `${label}${outcome}: ${detail}`,
    ...indented(tableLines(facts.filter(([, value]) => value))),
    ...(step && base ? baseLines('Signature base, as rebuilt:', base) : []),
  ];
}

export function describeSummary(
  { requests, unreadable, untimed, outcomes, groups, names, warnings }: LogSummary,
  at: number,
): string {
  const rows = groups.slice(0, MAX_GROUPS).map(({ agent, keyId, outcome, count, line, detail }) => {
    const example = outcome === 'verified' ? '' : `line ${line}: ${detail}`;
    return [clip(agent ?? (keyId ? `key ${keyId}` : '(none)')), outcome, String(count), example];
  });
  const totals = Object.entries(outcomes).flatMap(([outcome, count]) => (count ? `${count} ${outcome}` : []));
  return asText([
    ...tableLines([['Agent', 'Outcome', 'Requests', 'First failure'], ...rows]),
    ...(groups.length > MAX_GROUPS ? [`and ${groups.length - MAX_GROUPS} smaller groups; see --json`] : []),
    ...nameLines(names),
    '',
    `${counted(requests, 'request')}${totals.length > 0 ? `: ${totals.join(', ')}` : ''}.`,
    ...(unreadable ? [`${counted(unreadable, 'line')} could not be read.`] : []),
    ...(untimed
      ? [`${counted(untimed, 'signed request')} had no recorded time; ${formatSeconds(at)} was used.`]
      : []),
    ...warnings.map(
      ({ warning, count, line }) =>
        `Warning for ${counted(count, 'request')}, first on line ${line}: ${warning}`,
    ),
  ]);
}

function nameLines(names: readonly NameGroup[]): string[] {
  if (names.length === 0) return [];
  const rows = names.slice(0, MAX_GROUPS).map((group) => {
    const counts = [group.requests, group.verified, group.failed, group.not_checkable];
    return [group.name, ...counts.map(String), clip(group.verifiedBy.join(', '))];
  });
  return [
    '',
    ...tableLines([
      ['Claimed name', 'Requests', 'Verified', 'Failed', 'Not checkable', 'Verified by'],
      ...rows,
    ]),
    ...(names.length > MAX_GROUPS ? [`and ${names.length - MAX_GROUPS} rarer names; see --json`] : []),
  ];
}

export function describeAudit(audit: DirectoryAudit): string {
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
    proof.status === 'valid' ? `valid until ${formatSeconds(proof.expires ?? 0)}` : proof.status,
  ]);
  return asText([
    url,
    ...indented(tableLines([...(status ? head : []), ...(keys.length > 0 ? totals : [])])),
    ...(keys.length > 0 ? ['', ...indented(tableLines([['Thumbprint', 'kid', 'Proof'], ...rows]))] : []),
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

function indented(lines: readonly string[]): string[] {
  return lines.map((line) => `  ${line}`);
}

function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

function asText(lines: readonly string[]): string {
  return lines.map(forTerminal).join('\n');
}
