import { parsePattern, type Pattern } from '../path/pattern.js';
import { PatternIndex } from '../path/pattern-index.js';
import { forEachLine, type Line } from './lines.js';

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

/** What a file says to one addressee: our token, `*`, or (with no group) the whole site. */
interface Section {
  readonly group: string | undefined;
  readonly access: AccessRule[];
  readonly usageLines: TermsLine[];
  readonly licenceLines: TermsLine[];
  crawlDelay?: CrawlDelay;
}

const NAMES_ANYONE = agentList('\\*(?![^\\s,])');
// Thirty years is as good as for ever, and keeps the arithmetic of turns finite.
const LONGEST_DELAY = 1e9;
const DECIMAL = /^(\d+([.,]\d*)?|\.\d+)$/;

/** RFC 9309 §2.2.1: all groups that name the token are merged; `*` applies only if none does. */
export function parseRobotsTxt(text: string, productToken: string): RobotsTxt {
  const namesUs = agentList(`${productToken.replace(/[^\w-]/g, '\\$&')}(?![\\w-])`);
  const [ours, anyone, siteWide] = [section(productToken), section('*'), section(undefined)];
  let current: Section | undefined = siteWide;
  let governing = anyone;
  let agentsEnded = true;
  let isDetached = true;

  forEachLine(text, (line) => {
    const { name, value } = line;
    if (name === 'user-agent') {
      if (agentsEnded) current = undefined;
      if (namesUs.test(value)) current = governing = ours;
      else if (NAMES_ANYONE.test(value)) current ??= anyone;
      agentsEnded = isDetached = false;
      return;
    }
    // RFC 9309 §2.2.4: no other record may end a run of User-agent lines.
    if (name === 'allow' || name === 'disallow') agentsEnded = true;
    // Real files put site-wide terms last, under some other bot's group, with only a gap to say so.
    isDetached ||= line.afterGap || name === 'sitemap';
    const home = isDetached && (name === 'license' || name === 'content-signal') ? siteWide : current;
    if (home && value !== '') addLine(home, line);
  });

  return {
    access: new PatternIndex(governing.access),
    crawlDelay: governing.crawlDelay,
    usageLines: governing.usageLines.concat(siteWide.usageLines),
    // RSL 1.0 §4.9: a group's licences replace the site-wide ones.
    licenceLines: governing.licenceLines.length > 0 ? governing.licenceLines : siteWide.licenceLines,
  };
}

function section(group: string | undefined): Section {
  return { group, access: [], usageLines: [], licenceLines: [] };
}

function addLine(home: Section, { name, value, number: line }: Line): void {
  const { group } = home;
  if (name === 'allow' || name === 'disallow') {
    const allow = name === 'allow';
    home.access.push({ allow, pattern: accessPattern(value, allow), line, group });
  } else if (name === 'crawl-delay' && DECIMAL.test(value)) {
    const seconds = Math.min(Number(value.replace(',', '.')), LONGEST_DELAY);
    if (seconds > (home.crawlDelay?.seconds ?? 0)) home.crawlDelay = { seconds, line, group };
  } else if (name === 'license') {
    home.licenceLines.push({ name, value, line, group });
  } else if (name === 'content-usage' || name === 'content-signal') {
    home.usageLines.push({ name, value, line, group });
  }
}

function accessPattern(value: string, allow: boolean): Pattern {
  // Bytes that were not UTF-8 could have meant any letter, and doubt never widens what is allowed.
  return parsePattern(allow || !value.includes('\uFFFD') ? value : value.replace(/\uFFFD+/g, '*'));
}

/** `GoodGuestBot/1.0` names GoodGuestBot, as it does for other crawlers; so does `OtherBot, GoodGuestBot`. */
function agentList(member: string): RegExp {
  return new RegExp(`(?:^|,)\\s*${member}`, 'i');
}
