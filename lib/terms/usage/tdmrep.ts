import { clip, type Source } from '../../refusal/refusal.js';
import { parseJson } from '../json.js';
import type { Budget } from '../path/budget.js';
import { matchKind, type Pattern } from '../path/pattern.js';
import { PatternIndex } from '../path/pattern-index.js';
import type { Reading } from '../path/readings.js';
import { pathPatternIn } from '../path/scope.js';
import type { Use } from '../uses.js';
import { isReserved, MINING } from './mining.js';
import type { Statement } from './statement.js';

interface TdmRule {
  readonly pattern: Pattern;
  readonly position: number;
  readonly reserved: boolean;
}

/** A site's /.well-known/tdmrep.json. */
export interface TdmRepFile {
  readonly rules: PatternIndex<TdmRule>;
}

/** Whether TDMRep and `noai` have any bearing on these uses. */
export function needsTdmRep(uses: readonly Use[]): boolean {
  return uses.some((use) => MINING.includes(use));
}

/** Many sites answer every path with a page, so a file that is not TDMRep states nothing. */
export function parseTdmRep(text: string): TdmRepFile {
  const rules: TdmRule[] = [];
  const file = parseJson(text);
  for (const item of Array.isArray(file) ? file : [file]) {
    const rule = item as { location?: unknown; 'tdm-reservation'?: unknown } | null | undefined;
    if (typeof rule?.location !== 'string') continue;
    const pattern = pathPatternIn(rule.location.trim());
    rules.push({ pattern, position: rules.length, reserved: isReserved(rule['tdm-reservation']) });
  }
  return { rules: new PatternIndex(rules) };
}

/** The reservation on the nearest reading that has one. */
export function tdmRepStatements(
  { rules }: TdmRepFile,
  readings: readonly Reading[],
  source: Source,
  budget: Budget,
): Statement[] {
  for (const reading of readings) {
    // Unlike robots.txt, TDMRep takes the first match in the file, not the longest.
    let first: TdmRule | undefined;
    for (const rule of rules.matching(reading.path, budget)) {
      if (!first || rule.position < first.position) first = rule;
    }
    if (!first?.reserved) continue;
    const rule = {
      text: clip(`tdm-reservation: 1 at ${first.pattern.text}`),
      match: matchKind(first.pattern),
    };
    return [{ speaker: "The site's TDMRep file", disallows: MINING, source, rule, reading }];
  }
  return [];
}
