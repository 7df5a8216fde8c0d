import assert from 'node:assert/strict';
import robotsParser from 'robots-parser';
import { parseSettings } from '#lib/config/load.js';
import { Budget } from '#lib/terms/path/budget.js';
import { readingsOf } from '#lib/terms/path/readings.js';
import { parseTarget } from '#lib/http/target.js';
import { matchAccess } from '#lib/terms/robots/match.js';
import { parseRobotsTxt } from '#lib/terms/robots/parse.js';
import { accessRules, robotsTxt } from './content.js';

const ORIGIN = 'https://example.com';
const TIMED_MS = 500;

/** Microseconds from a URL's text to a verdict, against 4,000 rules that are already parsed. */
export function measureDecision() {
  const { identity, limits } = parseSettings({});
  const rules = accessRules(4000);
  const [ours, theirs] = [
    parseRobotsTxt(robotsTxt(rules), identity.productToken),
    robotsParser(`${ORIGIN}/robots.txt`, robotsTxt(rules)),
  ];
  const goodguest = (url) => {
    const budget = new Budget(limits.decisionWork);
    const match = matchAccess(ours, readingsOf(parseTarget(url).path), budget);
    return !budget.exhausted && (match?.rule.allow ?? true);
  };
  const library = (url) => theirs.isAllowed(url, identity.productToken);

  // Half of the URLs meet a rule, of every kind, and half meet none.
  const urls = rules
    .filter((_, n) => n % 39 === 0)
    .flatMap(({ pattern }, n) => [
      ORIGIN +
        pattern.replace('*', '2026/december').replace(/\$$|$/, (anchor) => (anchor ? '' : 'a-good-guest')),
      `${ORIGIN}/articles/2026/${n}/how-a-good-guest-behaves?ref=front-page`,
    ]);
  assert.deepEqual(urls.map(goodguest), urls.map(library), 'The two matchers disagree');
  assert.equal(new Set(urls.map(goodguest)).size, 2, 'The URLs all have the same verdict');
  return { goodguest: microsecondsEach(goodguest, urls), robotsParser: microsecondsEach(library, urls) };
}

function microsecondsEach(decide, urls) {
  const began = performance.now();
  let decisions = 0;
  for (; performance.now() - began < TIMED_MS; decisions += urls.length) urls.forEach(decide);
  return ((performance.now() - began) * 1000) / decisions;
}
