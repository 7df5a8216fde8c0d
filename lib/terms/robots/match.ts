import { clip, Refusal, type Rule, type Source } from '../../refusal/refusal.js';
import type { Budget } from '../path/budget.js';
import { matchKind } from '../path/pattern.js';
import type { Reading } from '../path/readings.js';
import type { RobotsTxt } from './parse.js';
import type { AccessRule, RuleLocation } from './rules.js';

export interface AccessMatch {
  readonly rule: AccessRule;
  readonly reading: Reading;
}

/**
 * The rule that decides a page: a Disallow that governs any reading, else the Allow that governs
 * the path as requested, if there is one.
 */
export function matchAccess(
  robots: RobotsTxt,
  readings: readonly Reading[],
  budget: Budget,
): AccessMatch | undefined {
  let allowed: AccessMatch | undefined;
  for (const reading of readings) {
    // RFC 9309 §2.2.2: /robots.txt is always allowed, and Allow wins a tie.
    if (reading.path === '/robots.txt') continue;
    const tied = robots.access.longest(reading.path, budget);
    const rule = tied.find(({ allow }) => allow) ?? tied[0];
    if (rule?.allow === false) return { rule, reading };
    if (rule && reading.operations.length === 0) allowed = { rule, reading };
  }
  return allowed;
}

export function describeRule({ allow, pattern, line, group }: AccessRule): Rule {
  const text = clip(`${allow ? 'Allow' : 'Disallow'}: ${pattern.text}`);
  return { text, line, group, match: matchKind(pattern) };
}

/** "Line 2 of the site's robots.txt, in the group for GoodGuestBot,", to be followed by a verb. */
export function describeRuleLocation({ line, group }: RuleLocation): string {
  const addressee = group === '*' ? 'every bot (*)' : group;
  return `Line ${line} of the site's robots.txt${addressee ? `, in the group for ${addressee},` : ''}`;
}

export function refuseAccess({ rule, reading }: AccessMatch, source: Source, remark = ''): Refusal {
  const verb = matchKind(rule.pattern) === 'prefix' ? 'start with' : 'match';
  const reread =
    reading.operations.length > 0
      ? ` A server may read this URL's path as ${clip(reading.path)} (${reading.operations.join(', ')}).`
      : '';
  const detail = `${describeRuleLocation(rule)} disallows paths that ${verb} ${clip(rule.pattern.text)}.${reread}${remark}`;
  return new Refusal('robots-disallow', detail, { source, rule: describeRule(rule), reading });
}
