import { clip } from '../refusal/refusal.js';

/** What is said of each thing that is ignored or forgiven. `%` stands for the site's own text, in quotes. */
const MESSAGES = {
  // Any file
  missing: 'The site answers with status %, so this file states nothing.',
  unreadable: 'The file cannot be read: %.',
  'not-fetched': 'The file was not fetched. %',
  'endless-redirects': 'The redirects never end, so this file states nothing.',
  stale: 'The site is failing, so an older copy governs.',
  truncated: 'The file is larger than 512 KiB. The rest is not read.',
  'byte-order-mark': 'The file starts with a byte order mark, which is skipped.',
  'not-utf8': 'The file is not UTF-8, so other crawlers may read it differently.',
  'copy-lost': 'The cache could not keep this file, so its lines have no notes.',
  'separate-accent': 'In %, a letter and its accent are stored apart. The usual single letter counts too.',
  respelled: '% is read as %.',

  // robots.txt
  'unknown-line': '% is not a directive that the proxy reads, so it is skipped.',
  'web-page': 'A web page begins here. Its lines are skipped, unless they are shaped like rules.',
  'no-colon': 'The colon after % is missing. The line is read as if it were there.',
  'no-value': 'This line has no value, so it is skipped.',
  'before-groups': 'This line stands before any User-agent line, so it applies to nobody.',
  'groups-run-together':
    'No rule stands between this line and the User-agent on line %, so both get the rules below. An empty "Disallow:" would end the group above.',
  'agent-loose': '% is taken to name %, though it is not that name alone.',
  'agent-near': '% does not name %: only the whole product token does.',
  'anyone-replaced': 'This line and the others for every bot (*) do not apply, because a group names %.',
  'no-slash': '% starts with neither / nor *, so it matches no path.',
  'space-in-path': '% is read as one path with a space in it. Each path needs a line of its own.',
  'disallow-not-utf8': 'Some bytes of this rule are not UTF-8, so they match anything.',
  'allow-not-utf8': 'Some bytes of this rule are not UTF-8, so it does not allow the path that was meant.',
  'allow-separate-accent':
    'In %, a letter and its accent are stored apart. The usual single letter is not allowed.',
  'delay-invalid': '% is not a plain number of seconds, so the line is skipped.',
  'delay-replaced': 'This delay is ignored, because the one on line % is at least as long.',
  'licence-not-url': '% is not shaped like a URL, so the line is skipped.',
  'licence-in-page': 'This License line stands within a web page, so it is skipped.',
  'licence-relative': '% is not an absolute URL. It is resolved against the URL of this file.',
  'licences-unreadable': 'The licences cannot be read, so pages are refused: %.',
  'licence-detached':
    'This License line is set off from the group above it, so it is taken for the whole site.',
  'licence-replaced': 'This site-wide licence does not apply, because the group for % names its own.',
  'usage-in-doubt':
    'This line is not plainly in the group for %. Its no binds, but its yes overrides no line of that group.',

  // Content-Usage and Content-Signal
  'usage-unknown': '% is not a known label with a known answer, so it is ignored.',
  'usage-loose-yes': '% permits nothing: Content-Usage says yes only with its own labels and "y".',
  'usage-retired': '% is a label from an earlier draft. It counts where no newer label is stated.',
  'usage-repeated': '% is stated more than once in this line.',
  'usage-malformed': 'This value is not an RFC 9651 dictionary. Each no binds, but it permits nothing.',
  'usage-too-many': 'There are too many usage lines to read, so pages are refused.',
  'usage-empty': 'This line states nothing that the proxy knows, so it is skipped.',

  // Licences
  'space-before-xml': 'There is white space before the XML declaration, which is skipped.',
  'namespace-loose': "The namespace % is read as RSL's own, which is %.",
  'namespace-missing': 'The element % is in no namespace. It is read as one of RSL.',
  'element-foreign': 'The element % is of another namespace, so it is skipped with all that it holds.',
  'element-unknown': 'The element % is not one of RSL. It states nothing, but any RSL elements in it count.',
  feed: "This is a feed. Its RSL entries are read as a licence, and one with no url covers its item's link.",
  'outside-entry': 'The element % stands outside any <content>, so it is ignored.',
  'outside-offer': 'The element % stands outside any <license>. It binds as well as the offers.',
  'entry-no-url': 'This entry has no url, so it covers whatever pointed to the licence.',
  'entry-empty': 'This entry has no terms, so it states nothing.',
  'max-age-invalid': 'The max-age % is not a whole number of days above zero, so it is ignored.',
  'list-no-type': 'This list has no type, so it is read as a list of uses.',
  'list-unknown-type': '% is not a type of list, so the list is ignored.',
  'list-repeated': 'This offer has another such list. They add up.',
  'list-punctuation': 'Only spaces should separate tokens. The punctuation is skipped.',
  'list-everyone': 'The list has both commercial and non-commercial, so it is read as everyone.',
  'list-all-else': 'Beside a list of what is permitted, a prohibition of all is read as all else.',
  'token-unknown': '% is not a known token for %, so it is ignored.',
  'token-grants-nothing': '% is not a token of RSL, so it permits nothing. The token is %.',
  'type-prohibits': '% stands where the type of a list should. The element is read as a prohibition of %.',
  'type-permits':
    '% stands where the type of a list should. It is read as a list that permits % and leaves out other uses.',
  'type-grants-nothing': '% stands where the type of a list should, and the element permits nothing.',
  'payment-unknown-type': 'The payment type % is not plainly free, so the offer is taken to have a price.',
  'payment-free-with-amount': 'The payment type % has an amount above zero, so the offer has a price.',
  'amount-invalid':
    'The amount % is not a plain figure with a three-letter currency, so the price is not known.',

  // TDMRep
  'tdm-silent': 'This file does not speak of a reservation, so it states nothing.',
  'tdm-waives-all': 'This file is not valid JSON. It plainly reserves nothing, so it states nothing.',
  'tdm-not-list': 'The file should be a plain list of rules. The rules within it are read all the same.',
  'tdm-unknown-key': 'The key % is not one of TDMRep, so it is ignored.',
  'tdm-whole-site': 'This lone rule has no location, so it covers the whole site.',
  'tdm-no-location': 'This rule has no path for its location, so it is ignored.',
  'tdm-location-list': 'This location is a list. Each of its paths is read as a rule.',
  'tdm-maybe-host': '% may start with a folder or a host, so both are reserved.',
  'tdm-shadowed': 'The rule for % never decides: the first match does, and the rule for % comes before it.',
} as const;

export type NoteCode = keyof typeof MESSAGES;

/** A number, or text in `own`, is the proxy's and is not quoted. */
type Value = string | number | { readonly own: string };

/**
 * Hears of each thing that a parser ignores or forgives. A request has no listener, and `note?.(…)` then does not
 * even work out its arguments.
 */
export type NoteListener = (line: number | undefined, code: NoteCode, ...values: Value[]) => void;

/** A listener that already knows the line. */
export type LineNoteListener = (code: NoteCode, ...values: Value[]) => void;

/** Something in a site's file that was not read as it is written. */
export interface Note {
  /** The file's URL. */
  readonly source: string;
  readonly line?: number;
  readonly code: NoteCode | 'more';
  /** It may quote the site, so it must be escaped for wherever it is shown. */
  readonly message: string;
}

const MAX_NOTES = 100;
/** One slip that a file repeats must not crowd out the others. */
const MAX_ALIKE = 20;

/** The notes on one file. */
export class Notes {
  readonly #source: string;
  readonly #kept = new Map<string, Note>();
  readonly #counts = new Map<NoteCode, number>();
  #leftOut = 0;

  constructor(source: string) {
    this.#source = source;
  }

  readonly add: NoteListener = (line, code, ...values) => {
    const count = this.#counts.get(code) ?? 0;
    if (count >= MAX_ALIKE || this.#kept.size >= MAX_NOTES) return void this.#leftOut++;
    const message = MESSAGES[code].replaceAll('%', () => textOf(values.shift() ?? ''));
    const key = `${line} ${message}`;
    if (!this.#kept.has(key)) this.#counts.set(code, count + 1);
    this.#kept.set(key, { source: this.#source, ...(line !== undefined && { line }), code, message });
  };

  /** Those on the whole file come first, and the others in the order of their lines. */
  list(): Note[] {
    const notes = [...this.#kept.values()].sort((one, other) => (one.line ?? 0) - (other.line ?? 0));
    const message = `Notes left out for want of room: ${this.#leftOut}.`;
    return this.#leftOut > 0 ? [...notes, { source: this.#source, code: 'more', message }] : notes;
  }
}

function textOf(value: Value): string {
  if (typeof value === 'string') return JSON.stringify(clip(value));
  return typeof value === 'number' ? String(value) : value.own;
}
