import { clip, type Rule, type Source } from '../../refusal/refusal.js';
import type { NoteListener } from '../notes.js';
import type { Budget } from '../path/budget.js';
import { composedForm, matchKind, parsePattern, type Pattern } from '../path/pattern.js';
import { longestOf, PatternIndex } from '../path/pattern-index.js';
import type { Reading } from '../path/readings.js';
import { describeRuleLocation } from '../robots/match.js';
import type { TermsLine } from '../robots/parse.js';
import { type Use, USES } from '../uses.js';
import { type Preferences, VOCABULARIES } from './preferences.js';
import type { Statement } from './statement.js';

interface UsageRule {
  readonly pattern: Pattern;
  readonly preferences: Preferences;
  readonly subject: string;
  readonly rule: Rule;
  /** As for a `TermsLine`. */
  readonly doubt: number | undefined;
}

/** The `Content-Usage` and `Content-Signal` lines of one robots.txt. */
export interface UsageRules {
  readonly usage: PatternIndex<UsageRule>;
  readonly signals: PatternIndex<UsageRule>;
  /** There were too many lines to read, so no page can be judged. */
  readonly isTooCostly: boolean;
}

const MAX_LINES = 1000;
const MAX_CHARACTERS = 128 * 1024;
const PATH = /^[/*][^ \t]*/;

export function compileUsageRules(lines: readonly TermsLine[], note?: NoteListener): UsageRules {
  const [usage, signals]: [UsageRule[], UsageRule[]] = [[], []];
  const characters = lines.reduce((sum, { value }) => sum + value.length, 0);
  const isTooCostly = lines.length > MAX_LINES || characters > MAX_CHARACTERS;
  if (isTooCostly) note?.(undefined, 'usage-too-many');
  for (const { name, value, line, group, doubt } of isTooCostly ? [] : lines) {
    if (name === 'license') continue;
    const { title, parse } = VOCABULARIES[name];
    const path = PATH.exec(value)?.[0] ?? '';
    const preferences = parse(value.slice(path.length), note?.bind(undefined, line));
    if (!preferences?.text) note?.(line, 'usage-empty');
    if (!preferences) continue;
    const pattern = parsePattern(path);
    const text = clip(`${title}: ${path && `${pattern.text} `}${preferences.text}`);
    const usageRule = {
      pattern,
      preferences,
      subject: describeRuleLocation({ line, group }),
      rule: { text, line, group, match: matchKind(pattern) },
      // A malformed line is in a doubt of its own, so it overrides no other.
      doubt: preferences.isMalformed ? -line : doubt,
    };
    const rules = name === 'content-usage' ? usage : signals;
    rules.push(usageRule);
    // So is the path as it was probably meant.
    const composed = composedForm(path);
    if (!composed) continue;
    rules.push({ ...usageRule, pattern: parsePattern(composed), doubt: -line });
    note?.(line, 'separate-accent', path);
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
    for (const { subject, rule, preferences } of notOverridden(usage.matching(reading.path, budget))) {
      statements.push({ subject, disallows: preferences.disallows, source, rule, reading });
    }
    const matching = signals.matching(reading.path, budget);
    for (const [{ subject, rule }, disallows] of governingSignals(matching)) {
      statements.push({ subject, disallows, source, rule, reading });
    }
    const levels = notOverridden(matching.filter(({ preferences }) => preferences.statesLevel));
    const immediate = levels.find(({ preferences }) => preferences.forbidsCaching);
    if (immediate) {
      const { subject, rule } = immediate;
      statements.push({ subject, disallows: [], forbidsCaching: true, source, rule, reading });
    }
  }
  return statements;
}

/**
 * A longer path overrides a shorter one. But a line that may be another bot's must never permit, so it overrides
 * only the lines that share its doubt.
 */
function notOverridden(matching: UsageRule[]): UsageRule[] {
  if (matching.length < 2) return matching;
  const longest = new Map<number | undefined, number>();
  for (const { doubt, pattern } of matching)
    longest.set(doubt, Math.max(longest.get(doubt) ?? 0, pattern.text.length));
  return matching.filter(
    ({ doubt, pattern }) =>
      pattern.text.length >= Math.max(longest.get(undefined) ?? 0, longest.get(doubt) ?? 0),
  );
}

/** An absent Content-Signal key states nothing, so each use goes by the longest path that names it. */
function governingSignals(matching: UsageRule[]): Iterable<[UsageRule, readonly Use[]]> {
  if (matching.length < 2) return matching.map((only) => [only, only.preferences.disallows]);
  const governing = new Map<UsageRule, Use[]>();
  for (const use of USES) {
    const standing = notOverridden(
      matching.filter(
        ({ preferences: { allows, disallows } }) => allows.includes(use) || disallows.includes(use),
      ),
    );
    const [against] = longestOf(standing.filter(({ preferences }) => preferences.disallows.includes(use)));
    const rule = against ?? standing[0];
    if (rule) governing.set(rule, [...(governing.get(rule) ?? []), ...(against ? [use] : [])]);
  }
  return governing;
}
