import type { Problem } from './problem.js';
import type { Rule } from './refusal.js';

export function ruleLine({ text, line, group }: Rule): string {
  return line === undefined ? text : `${text}  (line ${line}${group ? `, group ${group}` : ''})`;
}

/** A refusal for a person to read. Pass each line through `forTerminal`. */
export function problemLines({
  status,
  title,
  code,
  detail,
  rule,
  source,
  payment,
  remedy,
}: Problem): string[] {
  const price = [payment?.type, payment?.amount, payment?.currency, payment?.url].filter(Boolean).join(' ');
  const rows = {
    Answer: `${status} ${title} (${code})`,
    Why: detail,
    Rule: rule && ruleLine(rule),
    Source: source && `${source.url}${source.stale ? ' (an older copy: the site is failing)' : ''}`,
    Price: price,
    Remedy: remedy,
  };
  return Object.entries(rows).flatMap(([label, text]) => (text ? label.padEnd(9) + text : []));
}
