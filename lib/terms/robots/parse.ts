import type { NoteListener } from '../notes.js';
import { PatternIndex } from '../path/pattern-index.js';
import { composedForm, parsePattern, type Pattern } from '../path/pattern.js';
import { type AccessRule, PackedRules, type RuleLocation } from './rules.js';

export interface CrawlDelay extends RuleLocation {
  readonly seconds: number;
}

/** A line whose value another part of `terms/` reads. */
export interface TermsLine extends RuleLocation {
  readonly name: 'license' | 'content-usage' | 'content-signal';
  readonly value: string;
  /**
   * Set if the line may be meant for another bot, or for none. Lines with the same number stand under the same
   * `User-agent` line, so either all of them are for us or none is.
   */
  readonly doubt?: number;
}

/** What one robots.txt says to one product token. */
export interface RobotsTxt {
  /** The token if a group names it, or else `*`. */
  readonly group: string | undefined;
  readonly access: PatternIndex<AccessRule>;
  readonly crawlDelay: CrawlDelay | undefined;
  readonly usageLines: readonly TermsLine[];
  readonly licenceLines: readonly TermsLine[];
}

/** What a file says to one addressee: our token, `*`, or (with no group) the whole site. */
interface RuleGroup {
  readonly group: string | undefined;
  readonly access: AccessRule[];
  readonly usageLines: TermsLine[];
  readonly licenceLines: TermsLine[];
  crawlDelay?: CrawlDelay;
}

const NAMES_ANYONE = agentList('\\*(?![^\\s,])');
// Thirty years is as good as for ever, and keeps the arithmetic of turns finite.
const MAX_DELAY = 1e9;
const DECIMAL = /^(\d+([.,]\d*)?|\.\d+)$/;

/** RFC 9309 §2.2.1: all groups that name the token are merged; `*` applies only if none does. */
export function parseRobotsTxt(text: string, productToken: string, note?: NoteListener): RobotsTxt {
  const namesUs = agentList(`${productToken.replace(/[^\w-]/g, '\\$&')}(?![\\w-])`);
  const [ours, anyone, siteWide] = [ruleGroup(productToken), ruleGroup('*'), ruleGroup(undefined)];
  let current: RuleGroup | undefined = siteWide;
  let governing = anyone;
  let agentsEnded = true;
  let isDetached = true;
  let agentLine = 0;
  /** Whom the unbroken run of `User-agent` lines just above names. It is narrower than `current` in a merged group. */
  let addressee: RuleGroup | undefined;
  let followsAgent = false;
  const addressees = new Map<number, RuleGroup | undefined>();

  forEachLine(text, note, (line) => {
    const { name, value } = line;
    if (name === 'user-agent') {
      if (agentsEnded) current = undefined;
      if (!followsAgent) addressee = undefined;
      if (namesUs.test(value)) current = addressee = governing = ours;
      else if (NAMES_ANYONE.test(value)) {
        current ??= anyone;
        addressee ??= anyone;
      }
      if (note) {
        noteAgentName(line, productToken, namesUs, note);
        if (!agentsEnded && (!followsAgent || line.afterGap) && current)
          note(line.number, 'groups-run-together', agentLine);
      }
      agentsEnded = isDetached = false;
      followsAgent = true;
      agentLine = line.number;
      return;
    }
    followsAgent = false;
    // RFC 9309 §2.2.4: only a rule may end a run of User-agent lines. AIPREF makes Content-Usage one.
    if (name === 'allow' || name === 'disallow' || name === 'content-usage') agentsEnded = true;
    // Real files put site-wide terms last, under some other bot's group, with only a gap to say so.
    isDetached ||= line.afterGap || name === 'sitemap';
    const isTerms = name === 'license' || name === 'content-signal';
    const owner = isDetached && isTerms ? siteWide : current;
    if (isTerms || name === 'content-usage') addressees.set(agentLine, addressee);
    if (!owner || name === 'sitemap') return;
    if (value === '') {
      if (name !== 'allow' && name !== 'disallow') note?.(line.number, 'no-value');
    } else if (owner !== siteWide || isTerms || name === 'content-usage')
      addLine(owner, line, agentLine, note);
    else note?.(line.number, 'before-groups');
  });

  // Only now is it known which group governs, and so which lines stand under it.
  const settled = (line: TermsLine): TermsLine =>
    addressees.get(line.doubt ?? 0) === governing ? { ...line, doubt: undefined } : line;
  // RSL 1.0 §4.9: a group's licences replace the site-wide ones. One that may be another bot's replaces nothing.
  const hasOwnLicence = governing.licenceLines.some(({ doubt = 0 }) => addressees.get(doubt) === governing);
  const { access } = governing;
  const usageLines = governing.usageLines.concat(siteWide.usageLines).map(settled);
  if (note) {
    const replaced = governing === ours ? firstLineOf(anyone) : undefined;
    if (replaced) note(replaced, 'anyone-replaced', productToken);
    const { group = '' } = governing;
    for (const { line, doubt } of usageLines) if (doubt !== undefined) note(line, 'usage-in-doubt', group);
    for (const { line, doubt } of siteWide.licenceLines) {
      if (hasOwnLicence) note(line, 'licence-replaced', group);
      else if (doubt) note(line, 'licence-detached');
    }
  }
  return {
    group: governing.group,
    access: new PatternIndex(new PackedRules(access)),
    crawlDelay: governing.crawlDelay,
    usageLines,
    licenceLines: governing.licenceLines.concat(hasOwnLicence ? [] : siteWide.licenceLines),
  };
}

function ruleGroup(group: string | undefined): RuleGroup {
  return { group, access: [], usageLines: [], licenceLines: [] };
}

function firstLineOf({ access, usageLines, licenceLines, crawlDelay }: RuleGroup): number | undefined {
  const lines = [access[0], usageLines[0], licenceLines[0], crawlDelay].flatMap((first) => first?.line ?? []);
  return lines.length > 0 ? Math.min(...lines) : undefined;
}

function noteAgentName(
  { number, value }: RobotsLine,
  token: string,
  namesUs: RegExp,
  note: NoteListener,
): void {
  const [written, ours] = [value.toLowerCase(), token.toLowerCase()];
  if (written === ours || written === '*') return;
  if (namesUs.test(value)) note(number, 'agent-loose', value, token);
  else if (NAMES_ANYONE.test(value)) note(number, 'agent-loose', value, '*');
  else if (written.includes(ours) || (written.length > 3 && ours.startsWith(written)))
    note(number, 'agent-near', value, token);
}

function addLine(
  owner: RuleGroup,
  { name, value, number: line, isInPage }: RobotsLine,
  doubt: number,
  note: NoteListener | undefined,
): void {
  const { group } = owner;
  if (name === 'allow' || name === 'disallow') {
    const allow = name === 'allow';
    owner.access.push({ allow, pattern: accessPattern(value, allow), line, group });
    const composed = allow ? undefined : composedForm(value);
    if (composed) owner.access.push({ allow, pattern: accessPattern(composed, allow), line, group });
    if (note) notePath(value, allow, line, note);
  } else if (name === 'crawl-delay') {
    if (!DECIMAL.test(value)) return note?.(line, 'delay-invalid', value);
    const seconds = Math.min(Number(value.replace(',', '.')), MAX_DELAY);
    if (note && value.includes(',')) note(line, 'respelled', value, String(seconds));
    const earlier = owner.crawlDelay;
    if (seconds > (earlier?.seconds ?? 0)) {
      owner.crawlDelay = { seconds, line, group };
      if (earlier) note?.(earlier.line, 'delay-replaced', line);
    } else if (earlier) note?.(line, 'delay-replaced', earlier.line);
  } else if (name === 'license') {
    if (isInPage) return note?.(line, 'licence-in-page');
    const url = licenceUrlIn(value);
    if (!url) return note?.(line, 'licence-not-url', value);
    owner.licenceLines.push({ name, value: url, line, group, doubt });
    if (url !== value) note?.(line, 'respelled', value, url);
    if (note && !/^[a-z][a-z\d+.-]*:/i.test(url)) note(line, 'licence-relative', url);
  } else if (name === 'content-usage' || name === 'content-signal') {
    owner.usageLines.push({ name, value, line, group, doubt });
  }
}

function notePath(path: string, allow: boolean, line: number, note: NoteListener): void {
  if (!/^[/*]/.test(accessPattern(path, allow).text)) note(line, 'no-slash', path);
  else if (/\s[/*]/.test(path)) note(line, 'space-in-path', path);
  if (path.includes('\uFFFD')) note(line, allow ? 'allow-not-utf8' : 'disallow-not-utf8');
  if (composedForm(path)) note(line, allow ? 'allow-separate-accent' : 'separate-accent', path);
}

const URL_START = /^(?:[a-z][a-z\d+.-]*:\/|https?:|mailto:|\.{0,2}\/(?![\s*]))/i;
const HOST_START = /^[a-z\d-]+\.[a-z\d.-]*[a-z]{2}\//i;
const LICENCE_FILE = /\.(?:xml|rsl|rss)(?:\?|$)/i;

/** The URL that a `License` line names; `undefined` for a name or prose, such as `MIT` or `CC BY 4.0`. */
function licenceUrlIn(value: string): string | undefined {
  const bare = /^[<"']([^>"']*)/.exec(value)?.[1]?.trim() ?? value;
  const [word = ''] = bare.split(/\s/, 1);
  // A file's name may hold spaces; anything else after the URL is a remark.
  const url = !LICENCE_FILE.test(word) && LICENCE_FILE.test(bare) ? bare : word;
  if (URL_START.test(url)) return url;
  if (HOST_START.test(url)) return `//${url}`;
  return LICENCE_FILE.test(word) ? word : undefined;
}

function accessPattern(value: string, allow: boolean): Pattern {
  // Bytes that were not UTF-8 could have meant any letter, and doubt never widens what is allowed.
  return parsePattern(allow || !value.includes('\uFFFD') ? value : value.replace(/\uFFFD+/g, '*'));
}

/** `GoodGuestBot/1.0` names GoodGuestBot, as it does for other crawlers; so does `OtherBot, GoodGuestBot`. */
function agentList(member: string): RegExp {
  return new RegExp(`(?:^|,)\\s*${member}`, 'i');
}

type Directive =
  | 'user-agent'
  | 'allow'
  | 'disallow'
  | 'crawl-delay'
  | 'sitemap'
  | 'license'
  | 'content-usage'
  | 'content-signal';

/** One `name: value` line of a robots.txt, with its comment removed. */
interface RobotsLine {
  /** Counted from 1. */
  readonly number: number;
  readonly name: Directive;
  readonly value: string;
  /** A blank or comment-only line stands between this record and the one before it. */
  readonly afterGap: boolean;
  /** A web page has begun above it, whose styles and scripts may name licences of their own. */
  readonly isInPage: boolean;
}

/** Each directive by its letters alone, with the typos whose meaning is plain. */
const SPELLINGS = new Map<string, Directive>([
  ['useragent', 'user-agent'],
  ['allow', 'allow'],
  ['crawldelay', 'crawl-delay'],
  ['sitemap', 'sitemap'],
  ['license', 'license'],
  ['licence', 'license'],
  ['contentusage', 'content-usage'],
  ['contentsignal', 'content-signal'],
  ['contentsignals', 'content-signal'],
  ...['disallow', 'dissallow', 'dissalow', 'disalow', 'diasllow', 'disallaw'].map(
    (spelling) => [spelling, 'disallow'] as const,
  ),
]);

const NAME = '(?:user|crawl|content)[-_ ]?[a-z]+|[adls][a-z]{4,8}';
// The second form is a common mistake, `Disallow /private`.
const RECORD = new RegExp(`^(${NAME})(?:\\s*:|\\s+(?=\\S+$))`, 'i');
const PAGE_TAG = /<(?:!doctype\s+html|html|head|body|style|script)(?:[\s>]|$)/i;

/** RFC 9309 §2.3.1.5: lines that cannot be parsed are skipped, and the rest still count. */
function forEachLine(file: string, note: NoteListener | undefined, onLine: (line: RobotsLine) => void): void {
  const text = file.includes('\r') ? file.replace(/\r\n?/g, '\n') : file;
  let afterGap = false;
  let isInPage = false;
  for (let start = 0, end = 0, number = 1; end >= 0; start = end + 1, number++) {
    end = text.indexOf('\n', start);
    const content = end === start ? '' : withoutComment(text.slice(start, end < 0 ? undefined : end));
    if (content === '') {
      afterGap = true;
      continue;
    }
    const record = RECORD.exec(content);
    const name = record && directiveOf(record[1] ?? '');
    if (!name) {
      if (isInPage) continue;
      isInPage = PAGE_TAG.test(content);
      note?.(number, isInPage ? 'web-page' : 'unknown-line', content);
      continue;
    }
    if (note) {
      const [start, written = ''] = record;
      if (written.toLowerCase() !== name) note(number, 'respelled', written, name);
      if (!start.endsWith(':')) note(number, 'no-colon', written);
    }
    onLine({ number, name, value: content.slice(record[0].length).trimStart(), afterGap, isInPage });
    afterGap = false;
  }
}

function withoutComment(written: string): string {
  const commentAt = written.indexOf('#');
  return (commentAt < 0 ? written : written.slice(0, commentAt)).trim();
}

function directiveOf(written: string): Directive | undefined {
  const name = written.toLowerCase();
  return SPELLINGS.get(name) ?? SPELLINGS.get(name.replace(/[-_ ]/, ''));
}
