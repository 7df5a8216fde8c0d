import { parsePattern, type Pattern } from '../path/pattern.js';
import { PatternIndex } from '../path/pattern-index.js';
import { type Line, linesOf } from './lines.js';

/** Where a rule stands in the file. */
export interface Place {
  readonly line: number;
  /** Our product token or `*`; absent for a line that is site-wide. */
  readonly group: string | undefined;
}

export interface AccessRule extends Place {
  readonly allow: boolean;
  readonly pattern: Pattern;
}

export interface CrawlDelay extends Place {
  readonly seconds: number;
}

/** A line whose value another part of `terms/` reads. */
export interface TermsLine extends Place {
  readonly name: 'license' | 'content-usage' | 'content-signal';
  readonly value: string;
}

/** What one robots.txt says to one product token. */
export interface RobotsTxt {
  readonly access: PatternIndex<AccessRule>;
  readonly crawlDelay: CrawlDelay | undefined;
  readonly usageLines: readonly TermsLine[];
  readonly licenceLines: readonly TermsLine[];
}

/** The lines of a file, sorted by whom they address. */
interface Addressed {
  readonly group: string;
  readonly inGroup: readonly Line[];
  readonly siteWide: readonly Line[];
}

export function parseRobotsTxt(text: string, productToken: string): RobotsTxt {
  const { group, inGroup, siteWide } = sortByAddressee(text, productToken);
  const access = new PatternIndex<AccessRule>();
  let crawlDelay: CrawlDelay | undefined;
  for (const { name, value, number: line } of inGroup) {
    if (isAccessRule(name) && value !== '') {
      const allow = name === 'allow';
      access.add({ allow, pattern: accessPattern(value, allow), line, group });
    } else if (name === 'crawl-delay' && /^(\d+([.,]\d*)?|\.\d+)$/.test(value)) {
      const seconds = Number(value.replace(',', '.'));
      if (seconds > (crawlDelay?.seconds ?? 0)) crawlDelay = { seconds, line, group };
    }
  }

  const named = (name: TermsLine['name'], lines: readonly Line[], group?: string): TermsLine[] =>
    lines
      .filter((line) => line.name === name)
      .map(({ value, number }) => ({ name, value, line: number, group }));
  const groupLicences = named('license', inGroup, group);
  return {
    access,
    crawlDelay,
    usageLines: (['content-usage', 'content-signal'] as const).flatMap((name) => [
      ...named(name, inGroup, group),
      ...named(name, siteWide),
    ]),
    // RSL 1.0 §4.9: a group's licences replace the site-wide ones.
    licenceLines: groupLicences.length > 0 ? groupLicences : named('license', siteWide),
  };
}

function isAccessRule(name: string): boolean {
  return name === 'allow' || name === 'disallow';
}

function accessPattern(value: string, allow: boolean): Pattern {
  // Bytes that were not UTF-8 could have meant any letter, and doubt never widens what is allowed.
  return parsePattern(allow ? value : value.replace(/\uFFFD+/g, '*'));
}

/** RFC 9309 §2.2.1: all groups that name the token are merged; `*` applies only if none does. */
function sortByAddressee(text: string, productToken: string): Addressed {
  const token = productToken.toLowerCase();
  const [ours, anyone, siteWide]: [Line[], Line[], Line[]] = [[], [], []];
  const agents = new Set<string>();
  let isNamed = false;
  let agentsEnded = false;
  let isDetached = true;

  for (const line of linesOf(text)) {
    if (line.name === 'user-agent') {
      if (agentsEnded) agents.clear();
      for (const agent of tokensIn(line.value)) agents.add(agent);
      isNamed ||= agents.has(token);
      agentsEnded = isDetached = false;
      continue;
    }
    // RFC 9309 §2.2.4: no other record may end a run of User-agent lines.
    if (isAccessRule(line.name)) agentsEnded = true;
    // Real files put site-wide terms last, under some other bot's group, with only a gap to say so.
    isDetached ||= line.afterGap || line.name === 'sitemap';
    const standsAlone = line.name === 'license' || line.name === 'content-signal' ? isDetached : false;
    if (standsAlone || (agents.size === 0 && line.name === 'content-usage')) siteWide.push(line);
    else if (agents.has(token)) ours.push(line);
    else if (agents.has('*')) anyone.push(line);
  }
  return isNamed
    ? { group: productToken, inGroup: ours, siteWide }
    : { group: '*', inGroup: anyone, siteWide };
}

/** `GoodGuestBot/1.0` names GoodGuestBot, as it does for other crawlers; so does `OtherBot, GoodGuestBot`. */
function tokensIn(value: string): string[] {
  return value.split(',').map((part) => /^\*(?!\S)|^[\w-]*/.exec(part.trim().toLowerCase())?.[0] ?? '');
}
