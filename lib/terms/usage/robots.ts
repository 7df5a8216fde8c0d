import { clip, type Rule, type Source } from '../../refusal/refusal.js';
import type { Budget } from '../path/budget.js';
import { matchKind, parsePattern, type Pattern } from '../path/pattern.js';
import { longestOf, PatternIndex } from '../path/pattern-index.js';
import type { Reading } from '../path/readings.js';
import { describePlace } from '../robots/match.js';
import type { TermsLine } from '../robots/parse.js';
import { type Use, USES } from '../uses.js';
import { type Preferences, VOCABULARIES } from './preferences.js';
import type { Statement } from './statement.js';

interface UsageRule {
  readonly pattern: Pattern;
  readonly preferences: Preferences;
  readonly speaker: string;
  readonly rule: Rule;
}

/** The `Content-Usage` and `Content-Signal` lines of one robots.txt. */
export interface UsageRules {
  readonly usage: PatternIndex<UsageRule>;
  readonly signals: PatternIndex<UsageRule>;
  /** There were too many lines to read, so no page can be judged. */
  readonly isTooCostly: boolean;
}

const MOST_LINES = 1000;
const MOST_CHARACTERS = 128 * 1024;
const PATH = /^[/*][^ \t]*/;

export function compileUsageRules(lines: readonly TermsLine[]): UsageRules {
  const [usage, signals]: [UsageRule[], UsageRule[]] = [[], []];
  const characters = lines.reduce((sum, { value }) => sum + value.length, 0);
  const isTooCostly = lines.length > MOST_LINES || characters > MOST_CHARACTERS;
  for (const { name, value, line, group } of isTooCostly ? [] : lines) {
    if (name === 'license') continue;
    const { title, parse } = VOCABULARIES[name];
    const path = PATH.exec(value)?.[0] ?? '';
    const preferences = parse(value.slice(path.length));
    if (!preferences) continue;
    const pattern = parsePattern(path);
    const text = clip(`${title}: ${path && `${pattern.text} `}${preferences.text}`);
    (name === 'content-usage' ? usage : signals).push({
      pattern,
      preferences,
      speaker: describePlace({ line, group }),
      rule: { text, line, group, match: matchKind(pattern) },
    });
  }
  return { usage: new PatternIndex(usage), signals: new PatternIndex(signals), isTooCostly };
}

/** The lines that govern any reading of a path. */
export function robotsStatements(
  { usage, signals, isTooCostly }: UsageRules,
  readings: readonly Reading[],
  source: Source,
  budget: Budget,
): Statement[] {
  const statements: Statement[] = [];
  if (isTooCostly) budget.exhaust();
  if (usage.size + signals.size === 0) return statements;
  for (const reading of readings) {
    // AIPREF: the longest path is selected, and lines with the same path all count.
    for (const { speaker, rule, preferences } of usage.longest(reading.path, budget)) {
      statements.push({ speaker, disallows: preferences.disallows, source, rule, reading });
    }
    for (const [{ speaker, rule }, disallows] of governingSignals(signals.matching(reading.path, budget))) {
      statements.push({ speaker, disallows, source, rule, reading });
    }
  }
  return statements;
}

/** An absent Content-Signal key states nothing, so each use goes by the longest path that speaks of it. */
function governingSignals(matching: UsageRule[]): Iterable<[UsageRule, readonly Use[]]> {
  if (matching.length < 2) return matching.map((only) => [only, only.preferences.disallows]);
  const governing = new Map<UsageRule, Use[]>();
  for (const use of USES) {
    const tied = longestOf(
      matching.filter(
        ({ preferences: { allows, disallows } }) => allows.includes(use) || disallows.includes(use),
      ),
    );
    const against = tied.find(({ preferences }) => preferences.disallows.includes(use));
    const rule = against ?? tied[0];
    if (rule) governing.set(rule, [...(governing.get(rule) ?? []), ...(against ? [use] : [])]);
  }
  return governing;
}
