import type { Problem } from './problem.js';
import type { Rule, Source } from './refusal.js';

export function ruleLine({ text, line, group }: Rule): string {
  return line === undefined ? text : `${text}  (line ${line}${group ? `, group ${group}` : ''})`;
}

export function sourceLine({ url, stale }: Source): string {
  return stale ? `${url} (an older copy: the site is failing)` : url;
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
    Source: source && sourceLine(source),
    Price: price,
    Remedy: remedy,
  };
  return Object.entries(rows).flatMap(([label, text]) => (text ? label.padEnd(9) + text : []));
}
