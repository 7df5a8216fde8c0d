import { clip } from '../../refusal/refusal.js';
import { formatSeconds } from '../../signature/lifetimes.js';
import type { Audit } from '../../verifier/audit.js';
import { tableLines } from '../table.js';
import { asText, baseLines, counted, indented } from './lines.js';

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
