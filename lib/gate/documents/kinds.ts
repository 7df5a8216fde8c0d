import { setImmediate } from 'node:timers/promises';
import { resolveUrl, type Target } from '../../terms/path/target.js';
import { parseRobotsTxt, type RobotsTxt } from '../../terms/robots/parse.js';
import { parseRslWithPauses, type RslDocument } from '../../terms/rsl/parse.js';
import { compileUsageRules, type UsageRules } from '../../terms/usage/robots.js';
import { parseTdmRep, type TdmRepFile } from '../../terms/usage/tdmrep.js';
import { DAY_SECONDS, isUnavailable, KEPT_DAYS, type Kind, Unreadable } from './kind.js';

/** A robots.txt, compiled. */
export interface Robots {
  readonly txt: RobotsTxt;
  readonly usage: UsageRules | undefined;
  /** Each licence that it names, once; or why they cannot be had. */
  readonly licences: readonly Target[] | Unreadable;
}

/** Each costs a request, so a file may not name them without end. */
const MOST_LICENCES = 16;
const OVERSIZED = new Unreadable('it is larger than 512 KiB');

export function robotsKind(productToken: string): Kind<Robots> {
  return {
    name: 'robots',
    mediaType: 'text/plain',
    foundSeconds: DAY_SECONDS,
    missingSeconds: DAY_SECONDS,
    weight: 16,
    isMissing: isUnavailable,
    usableDays: () => KEPT_DAYS,
    parse({ text, truncated, url }) {
      // Half a rule would say something that the site never wrote.
      const wholeLines = truncated
        ? text.slice(0, Math.max(text.lastIndexOf('\n'), text.lastIndexOf('\r')) + 1)
        : text;
      const txt = parseRobotsTxt(wholeLines, productToken);
      const usage = txt.usageLines.length > 0 ? compileUsageRules(txt.usageLines) : undefined;
      return { txt, usage, licences: licencesOf(txt, url) };
    },
  };
}

function licencesOf({ licenceLines }: RobotsTxt, base: Target): Target[] | Unreadable {
  const named = new Map(
    licenceLines.filter(({ value }) => value !== '').map(({ value, line }) => [value, line]),
  );
  if (named.size > MOST_LICENCES) return new Unreadable(`robots.txt names more than ${MOST_LICENCES}`);
  const licences: Target[] = [];
  for (const [value, line] of named) {
    const url = resolveUrl(value, base);
    if (!url)
      return new Unreadable(
        `line ${line} of robots.txt names it by something other than an http or https URL`,
      );
    licences.push(url);
  }
  return licences;
}

export const LICENCE: Kind<RslDocument> = {
  name: 'licence',
  mediaType: 'application/rsl+xml',
  foundSeconds: DAY_SECONDS,
  missingSeconds: 300,
  weight: 8,
  isMissing: (status) => status === 404 || status === 410,
  // RSL 1.0 §3.2.1. That it was once missing says nothing of a licence that now fails.
  usableDays: (licence) => (licence ? (licence.maxAgeDays ?? 30) : 0),
  async parse({ text, truncated }) {
    if (truncated) return OVERSIZED;
    const licence = await parseRslWithPauses(text, setImmediate);
    return 'unreadable' in licence ? new Unreadable(`it ${licence.unreadable}`) : licence;
  },
};

export const TDMREP: Kind<TdmRepFile> = {
  name: 'tdmrep',
  mediaType: 'application/json',
  foundSeconds: DAY_SECONDS,
  missingSeconds: DAY_SECONDS,
  weight: 8,
  isMissing: isUnavailable,
  usableDays: () => KEPT_DAYS,
  // Many sites answer every path with a page, which states nothing however long it is.
  parse: ({ text, truncated }) => (truncated && /^\s*[[{]/.test(text) ? OVERSIZED : parseTdmRep(text)),
};
