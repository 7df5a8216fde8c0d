import { setImmediate } from 'node:timers/promises';
import { type Origin, resolveUrl, type Target, targetAt } from '../http/target.js';
import type { NoteListener } from '../terms/notes.js';
import { groupsFor } from '../terms/robots/other-bots.js';
import { parseRobotsTxt, type RobotsTxt } from '../terms/robots/parse.js';
import { parseRslWithPauses, type RslDocument } from '../terms/rsl/parse.js';
import { compileUsageRules, type UsageRules } from '../terms/usage/robots.js';
import { parseTdmRep, type TdmRepFile } from '../terms/usage/tdmrep.js';
import { DAY_SECONDS, isUnavailable, KEPT_DAYS, type Kind, Unreadable } from './kind.js';

/** What a robots.txt says to one bot, compiled. */
interface BotRules {
  readonly txt: RobotsTxt;
  readonly usage: UsageRules | undefined;
}

export interface Robots extends BotRules {
  /** The groups of the bots in `identity.alsoObey`. */
  readonly others: readonly BotRules[];
  /** Each licence that it names, once; or why they cannot be had. */
  readonly licences: readonly Target[] | Unreadable;
  /** About how much memory it takes, beyond a byte for each character of the file. */
  readonly bytes: number;
}

/** Each costs a request, so a file may not name them without end. */
const MAX_LICENCES = 16;
const OVERSIZED = new Unreadable('it is larger than 512 KiB');

// Measured on the heap. A usage line also holds its sentence and its rebuilt text.
const EMPTY_FILE_BYTES = 500;
const USAGE_LINE_BYTES = 1200;
const LICENCE_LINE_BYTES = 120;

export function robotsKind(productToken: string, alsoObey: readonly string[] = []): Kind<Robots> {
  return {
    name: 'robots',
    mediaType: 'text/plain',
    foundSeconds: DAY_SECONDS,
    missingSeconds: DAY_SECONDS,
    // RFC 9309 §2.3.1.2. A loop is a fault that the site may soon mend.
    endlessRedirectSeconds: 3600,
    weight: 1,
    extraBytes: ({ bytes }) => bytes,
    isBlank: ({ txt, others }) =>
      others.length + txt.access.size + txt.usageLines.length + txt.licenceLines.length === 0 &&
      !txt.crawlDelay,
    isMissing: isUnavailable,
    usableDays: () => KEPT_DAYS,
    async parse({ text, truncated, url }, note) {
      // Half a rule would say something that the site never wrote.
      const wholeLines = truncated
        ? text.slice(0, Math.max(text.lastIndexOf('\n'), text.lastIndexOf('\r')) + 1)
        : text;
      const own = compile(parseRobotsTxt(wholeLines, productToken, note), note);
      const others: BotRules[] = [];
      // Each is another pass over the file, so other work runs in between.
      for (const group of groupsFor(wholeLines, alsoObey)) others.push(await setImmediate(compile(group)));
      const all = [own, ...others].map(({ txt }) => txt);
      const delays = all.flatMap(({ crawlDelay }) => crawlDelay ?? []);
      const txt = { ...own.txt, crawlDelay: delays.sort((a, b) => b.seconds - a.seconds)[0] };
      // Only the lines that apply to us are kept, but they keep the text alive, at two bytes a character beyond Latin-1.
      const bytes =
        EMPTY_FILE_BYTES +
        (/[\u0100-\uffff]/.test(text) ? text.length : 0) +
        all.reduce(
          (sum, { access, usageLines }) => sum + access.bytes + usageLines.length * USAGE_LINE_BYTES,
          0,
        ) +
        txt.licenceLines.length * LICENCE_LINE_BYTES;
      const licences = licencesOf(txt, url);
      if (licences instanceof Unreadable) note?.(undefined, 'licences-unreadable', { own: licences.cause });
      return { txt, usage: own.usage, others, licences, bytes };
    },
  };
}

function compile(txt: RobotsTxt, note?: NoteListener): BotRules {
  return { txt, usage: txt.usageLines.length > 0 ? compileUsageRules(txt.usageLines, note) : undefined };
}

function licencesOf({ licenceLines }: RobotsTxt, base: Target): Target[] | Unreadable {
  const named = new Map(licenceLines.map(({ value, line }) => [value, line]));
  if (named.size > MAX_LICENCES) return new Unreadable(`robots.txt names more than ${MAX_LICENCES}`);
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
  async parse({ text, truncated }, note) {
    if (truncated) return OVERSIZED;
    const licence = await parseRslWithPauses(text, setImmediate, note);
    return 'unreadable' in licence ? new Unreadable(`it ${licence.unreadable}`) : licence;
  },
};

export function tdmRepAt(origin: Origin): Target {
  return targetAt(origin, '/.well-known/tdmrep.json');
}

export const TDMREP: Kind<TdmRepFile> = {
  name: 'tdmrep',
  mediaType: 'application/json',
  foundSeconds: DAY_SECONDS,
  missingSeconds: DAY_SECONDS,
  weight: 8,
  isMissing: isUnavailable,
  usableDays: () => KEPT_DAYS,
  isBlank: ({ rules }) => rules.size === 0,
  parse({ text, truncated }, note) {
    // Many sites answer every path with a page, which states nothing however long it is.
    if (truncated && /^\s*[[{]/.test(text)) return OVERSIZED;
    const file = parseTdmRep(text, note);
    return file.unreadable ? new Unreadable(`it ${file.unreadable}`) : file;
  },
};
