import { clip } from '../../refusal/refusal.js';
import { formatSeconds } from '../../signature/lifetimes.js';
import type { Verification } from '../../verifier/judge.js';
import type { Summary } from '../../verifier/log.js';
import type { Finding } from '../../verifier/verify-saved.js';
import { tableLines } from '../table.js';
import { asText, baseLines, counted, indented } from './lines.js';

/** Anyone can make up agents, so the table is cut; the JSON form has every group. */
const MOST_GROUPS = 50;

export function describeFinding(finding: Finding): string {
  const { outcome, detail, signatures, address = [], at } = finding;
  const parts =
    signatures.length > 1 ? signatures.flatMap((one) => ['', ...section(one, `${one.label}: `, at)]) : [];
  const checks = tableLines(address.map(({ check, result, detail }) => [check, result, detail]));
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
    ['Judged at', keyId && formatSeconds(at)],
    ['To trust it', step === 'trust' ? 'name that agent in --trust, or give its keys in --keys' : undefined],
  ];
  return [
    `${label}${outcome}: ${detail}`,
    ...indented(tableLines(facts.filter(([, value]) => value))),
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
    ...tableLines([['Agent', 'Outcome', 'Requests', 'First failure'], ...rows]),
    ...(groups.length > MOST_GROUPS ? [`and ${groups.length - MOST_GROUPS} smaller groups; see --json`] : []),
    '',
    `${counted(requests, 'request')}${totals.length > 0 ? `: ${totals.join(', ')}` : ''}.`,
    ...(unreadable ? [`${counted(unreadable, 'line')} could not be read.`] : []),
    ...(untimed
      ? [`${counted(untimed, 'signed request')} had no recorded time; ${formatSeconds(at)} was used.`]
      : []),
  ]);
}
