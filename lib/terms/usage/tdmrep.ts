import { parseJson } from '../../http/text.js';
import { clip, type Source } from '../../refusal/refusal.js';
import type { LineNoteListener, NoteListener } from '../notes.js';
import { Budget } from '../path/budget.js';
import { PatternIndex } from '../path/pattern-index.js';
import { composedForm, matchKind, type Pattern } from '../path/pattern.js';
import type { Reading } from '../path/readings.js';
import { contains, pathPatternIn } from '../path/scope.js';
import type { Use } from '../uses.js';
import type { Statement } from './statement.js';

interface TdmRule {
  readonly pattern: Pattern;
  readonly position: number;
  readonly reserved: boolean;
}

/** A site's /.well-known/tdmrep.json. */
export interface TdmRepFile {
  readonly rules: PatternIndex<TdmRule>;
  /** It speaks of a reservation, but what it reserves is not plain. Our own words, completing "It …". */
  readonly unreadable?: string;
}

/** Whether TDMRep and `noai` have any bearing on these uses. */
export function involvesMining(uses: readonly Use[]): boolean {
  return uses.some((use) => MINING.includes(use));
}

const SPEAKS =
  /tdm[\W_]{0,3}(?:reserv|polic)|"location"[^{}]{0,200}"reserv|"reserv\w*"[^{}]{0,200}"location"/i;
// A page's own meta tag is read with that page, and says nothing of the others.
const SPEAKS_IN_MARKUP = /tdm[\W_]?reservation(?:\\?["']|&quot;)?\s*:|<tdm[\W_]?reservation/i;
const WAIVER = /reservation["']?\s*:\s*["']?(?:0|false)["']?\s*[,}]/gi;
const LOCATION_KEY = /^locations?$/;
const RESERVATION_KEY = /^(?:tdm)?reserv/;
const RULE_KEY = /"[\s_]*(?:locations?|(?:tdm[^\w"]?_?)?reserv[a-z]*)\s*"\s*:/gi;
const WAIVED = /^(?:0|false|no)$/i;
const HOST = /^(?:www\.[\w.-]+(?=\/|$)|[\w-]+\.[\w.-]*[a-z]{2}(?=\/))/i;
/** Bounds the search for rules that an earlier one hides. */
const NOTES_WORK = 8_000_000;

/**
 * Many sites answer every path with a page, so a file that does not speak of a reservation states nothing. One that
 * does is read as it was plainly meant, or else is unreadable: it is never taken for silence.
 */
export function parseTdmRep(text: string, note?: NoteListener): TdmRepFile {
  const file = parseJson(text);
  const rules =
    file === undefined ? faultInText(text.replaceAll('\0', '').trim(), note) : rulesIn(file, text, note);
  return typeof rules === 'string'
    ? { rules: new PatternIndex(), unreadable: rules }
    : { rules: new PatternIndex(rules) };
}

/** For text that is not JSON: no rules, if it reserves nothing. */
function faultInText(text: string, note: NoteListener | undefined): [] | string {
  if (!(text.startsWith('<') ? SPEAKS_IN_MARKUP : SPEAKS).test(text)) {
    note?.(undefined, 'tdm-silent');
    return [];
  }
  const others = text.replace(WAIVER, '');
  const waivesAll = others !== text && /[\]}]$/.test(text) && !/reserv/i.test(others);
  if (waivesAll) note?.(undefined, 'tdm-waives-all');
  return waivesAll ? [] : 'speaks of a reservation but is not valid JSON';
}

/** The rules in the order of the file, however they are wrapped; or the fault that makes them unsafe to go by. */
function rulesIn(file: unknown, text: string, note: NoteListener | undefined): TdmRule[] | string {
  const rules: TdmRule[] = [];
  if (!SPEAKS.test(text)) {
    note?.(undefined, 'tdm-silent');
    return rules;
  }
  // JSON.parse keeps no places, but the rules are met in the order in which their keys stand in the text.
  const keyLines = note && linesOf(RULE_KEY, text);
  const listed = note && new Set(Array.isArray(file) ? file : []);
  const budget = new Budget(NOTES_WORK);
  let keysRead = 0;
  for (const pending = [file]; pending.length > 0;) {
    const item = pending.pop();
    if (typeof item !== 'object' || item === null) continue;
    const fields = Array.isArray(item)
      ? []
      : Object.entries(item).map(([key, value]) => [lettersOf(key), value as unknown] as const);
    const places = fields.filter(([key]) => LOCATION_KEY.test(key));
    const answers = fields.filter(([key]) => RESERVATION_KEY.test(key)).map(([, value]) => value);
    const noteHere = note?.bind(undefined, keyLines?.[keysRead]);
    keysRead += places.length + answers.length;
    if (answers.length === 0) {
      if (places.some(([, value]) => typeof value === 'string'))
        return 'has a location with no tdm-reservation';
      for (const child of Object.values(item).reverse()) pending.push(child);
      continue;
    }
    const reserved = answers.some(isReserved);
    if (!reserved && !answers.every((value) => WAIVED.test(wordOf(value))))
      return 'has a tdm-reservation that is neither 0 nor 1';
    // A file that is just one reservation, and names no place, can only mean the whole site.
    const isBare =
      (item === file || (Array.isArray(file) && file.length === 1 && file[0] === item)) &&
      fields.every(([key]) => key.startsWith('tdm'));
    const locations = isBare ? ['/'] : places.flatMap(([, value]) => value);
    const written = locations.filter((location) => typeof location === 'string');
    if (reserved && (written.length === 0 || written.length < locations.length))
      return 'has a reservation with no path for its location';
    if (noteHere) {
      if (!listed?.has(item)) note?.(undefined, 'tdm-not-list');
      if (isBare) noteHere('tdm-whole-site');
      if (written.length === 0) noteHere('tdm-no-location');
      noteFields(item, reserved, noteHere);
    }
    for (const location of written) {
      const path = location.trim().replace(/^\.\//, '/');
      // `example.com/essays/` may start with a folder or a host. A reservation covers both.
      const withoutHost = reserved && HOST.test(path) ? path.replace(HOST, '') : undefined;
      if (noteHere) {
        const pattern = pathPatternIn(path);
        if (withoutHost !== undefined) noteHere('tdm-maybe-host', location);
        else if (!/^[/*]/.test(location)) noteHere('respelled', location, pattern.text);
        if (composedForm(path)) noteHere('separate-accent', path);
        const earlier =
          budget.spend(rules.length) && rules.find((rule) => contains(rule.pattern, pattern, budget));
        if (earlier && earlier.reserved !== reserved) noteHere('tdm-shadowed', path, earlier.pattern.text);
      }
      for (const meant of [path, composedForm(path), withoutHost]) {
        if (meant !== undefined)
          rules.push({ pattern: pathPatternIn(meant), position: rules.length, reserved });
      }
    }
  }
  if (keysRead === 0) return 'speaks of a reservation but has no rule';
  // Of a repeated key, JSON.parse keeps only the last.
  return (text.match(RULE_KEY)?.length ?? 0) > keysRead
    ? 'repeats a key within one rule, or nests its rules'
    : rules;
}

function noteFields(rule: object, reserved: boolean, note: LineNoteListener): void {
  for (const [key, value] of Object.entries(rule) as [string, unknown][]) {
    const [isPlace, isAnswer] = [LOCATION_KEY, RESERVATION_KEY].map((kind) => kind.test(lettersOf(key)));
    const proper = isPlace ? 'location' : 'tdm-reservation';
    if (!isPlace && !isAnswer) {
      if (key !== 'tdm-policy') note('tdm-unknown-key', key);
    } else if (key !== proper) note('respelled', key, proper);
    if (isPlace && Array.isArray(value)) note('tdm-location-list');
    if (isAnswer && value !== Number(reserved)) note('respelled', wordOf(value), Number(reserved));
  }
}

/** The line of each match, counted from 1. */
function linesOf(pattern: RegExp, text: string): number[] {
  let [line, end] = [1, 0];
  return Array.from(text.matchAll(pattern), ({ index }) => {
    line += text.slice(end, index).match(/\r\n?|\n/g)?.length ?? 0;
    end = index;
    return line;
  });
}

function lettersOf(key: string): string {
  return key.toLowerCase().replace(/[^a-z]/g, '');
}

function wordOf(value: unknown): string {
  return ['string', 'number', 'boolean'].includes(typeof value) ? String(value).trim() : '';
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
    return [{ subject: "The site's TDMRep file", disallows: MINING, source, rule, reading }];
  }
  return [];
}

/** TDMRep and `noai` reserve mining. Neither forbids reading a page, or listing it in a search. */
const MINING: readonly Use[] = ['ai-train', 'ai-index'];

/** TDMRep: 1 reserves the rights. So does a plain word for it. */
export function isReserved(value: unknown): boolean {
  return /^["']?(?:1|true|yes|reserved)["']?$/i.test(wordOf(value));
}

export function reserveMining(subject: string, text: string, source: Source): Statement {
  return { subject, disallows: MINING, source, rule: { text } };
}
