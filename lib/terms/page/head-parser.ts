import { Parser } from 'htmlparser2';
import type { Target } from '../../http/target.js';
import { parseRsl } from '../rsl/parse.js';
import { isReserved, reserveMining } from '../usage/tdmrep.js';
import { directivesFor, forbidsCaching } from './directives.js';
import {
  addLicenceLink,
  addStatement,
  isLicenceLink,
  isRslType,
  checkLicenceLimit,
  noTerms,
  type PageTerms,
  resolveLink,
  unlessEmpty,
} from './terms.js';

type Attributes = Partial<Record<string, string>>;

/**
 * Where in a response the parser is.
 * - `unknown`: at the start of a body whose type is not known.
 * - `start`: in a page, with no <head> tag so far. A page need not have one.
 * - `stray`: in content that came before any head. It is the body, unless a head follows.
 * - `notice`: in stray content that is a PHP notice, which the page itself will follow.
 * - `after`: past </head>, where a browser still puts a <link> into the head.
 */
type Place = 'unknown' | 'start' | 'stray' | 'notice' | 'head' | 'after' | 'over';

const HEAD_CONTENT =
  /^(html|head|base|basefont|bgsound|link|meta|title|script|style|noscript|noframes|template)$/;
const BODY_CONTENT = /^(body|frameset|main|article|section|header|nav|h[1-6]|p|pre|table|ul|ol)$/;
/** Nothing within these ends the head. */
const CONTAINER = /^(title|script|style|noscript|noframes|template)$/;
/** With the above, what may open a page that has no stated type (WHATWG MIME Sniffing §7.1). */
const OTHER_OPENINGS = /^(a|b|br|center|div|font|iframe|span)$/;
const NOTICES = ['Warning:', 'Notice:', 'Deprecated:', 'StrictStandards:'].flatMap((label) => [
  label,
  `PHP${label}`,
]);
const LONGEST_NOTICE = Math.max(...NOTICES.map(({ length }) => length));

/** A head that has not begun within this many characters of stray content is not coming. */
const MAX_STRAY = 64 * 1024;
const MAX_INLINE = 128 * 1024;
/** Tags and attributes. Past this many, what is being read is no head. */
const MAX_PARTS = 20_000;
// The HTML parser's work grows with the square of the depth, and of the number of pieces that it is given.
const DEEPEST = 64;
const MAX_SMALL_PIECES = 1024;
const SMALL_PIECE = 1024;

/** Finds the terms in a page's head, and where the head ends. */
export class HeadParser {
  readonly #terms = noTerms();
  readonly #parser = new Parser(
    {
      onattribute: () => this.#count(),
      onopentag: (name, attributes) => this.#open(name, attributes),
      ontext: (text) => this.#text(text),
      onclosetag: (name, isImplied) => this.#close(name, isImplied),
      onprocessinginstruction: (_, text) => this.#declare(text),
    },
    // XHTML has <script/>, and is often served as HTML.
    { recognizeSelfClosing: true },
  );
  #place: Place;
  #base: Target | undefined;
  #hasTitle = false;
  /** The first characters of stray text, less its spaces. */
  #strayText = '';
  /** The depth of the notice that Xdebug has put into a head, while within it. */
  #noticeDepth: number | undefined;
  #length = 0;
  #parts = 0;
  #depth = 0;
  #openContainers = 0;
  #inlineLicence: string | undefined;
  #inlineLength = 0;
  #waiting = '';
  #pieces = 0;

  constructor(
    private readonly page: Target,
    private readonly productToken: string,
    private readonly readsMining: boolean,
    isHtml: boolean,
  ) {
    this.#place = isHtml ? 'start' : 'unknown';
  }

  /** Whether more of a head is due. If not, and it is not over either, what comes next may yet hold terms. */
  get isInHead(): boolean {
    return this.#place === 'start' || this.#place === 'notice' || this.#place === 'head';
  }

  get #isOver(): boolean {
    return this.#place === 'over';
  }

  get #isStray(): boolean {
    return this.#place === 'stray' || this.#place === 'notice';
  }

  /** Says whether the head is over. */
  write(text: string): boolean {
    this.#waiting += text;
    if (++this.#pieces <= MAX_SMALL_PIECES || this.#waiting.length >= SMALL_PIECE) this.flush();
    return this.#isOver;
  }

  end(): PageTerms | undefined {
    this.flush();
    if (this.#inlineLicence !== undefined) this.#terms.unreadable ??= "is cut off in the page's head";
    return unlessEmpty(this.#terms);
  }

  /** Parses the small pieces that have been put by. */
  flush(): void {
    if (!this.#isOver) this.#parser.write(this.#waiting);
    this.#length += this.#waiting.length;
    this.#waiting = '';
    if (this.#isStray && this.#length >= MAX_STRAY) this.#finish();
  }

  #count(): void {
    if (++this.#parts > MAX_PARTS) this.#finish();
  }

  /** A doctype begins a page, as <html> does. */
  #declare(text: string): void {
    if (this.#openContainers === 0 && /^!doctype\s*html/i.test(text)) this.#moveTo(this.#placeAt('html'));
  }

  #open(name: string, attributes: Attributes): void {
    this.#count();
    if (++this.#depth > DEEPEST) this.#finish();
    if (this.#place === 'head' && attributes.class?.includes('xdebug-')) this.#noticeDepth ??= this.#depth;
    if (this.#openContainers === 0 && this.#noticeDepth === undefined) this.#moveTo(this.#placeAt(name));
    if (this.#isOver) return;
    if (CONTAINER.test(name)) this.#openContainers++;
    if (this.#place === 'stray') return;

    const { href, rel, type } = attributes;
    if (name === 'title') this.#hasTitle = true;
    else if (name === 'base' && href) this.#base ??= resolveLink(href, this.page) ?? this.page;
    else if (name === 'meta') this.#readMeta(attributes);
    else if (name === 'script' && isRslType(type)) this.#inlineLicence = '';
    else if (name === 'link' && isLicenceLink(rel, type)) {
      addLicenceLink(this.#terms, href ?? '', this.#base ?? this.page);
    }
  }

  /** Where an opening tag leads. */
  #placeAt(name: string): Place {
    const place = this.#place;
    if (place === 'over' || name === 'body' || name === 'frameset') return 'over';
    if (this.#isStray && this.#parser.endIndex >= MAX_STRAY) return 'over';
    if (name === 'head') return 'head';
    // Pages put a stray <div> or <img> in their <head>, and still mean what follows it.
    if (place === 'head') return BODY_CONTENT.test(name) ? 'over' : place;
    if (name === 'html' && place !== 'after') return 'start';
    if (HEAD_CONTENT.test(name)) return place === 'unknown' ? 'start' : place;
    if (place === 'unknown' && !BODY_CONTENT.test(name) && !OTHER_OPENINGS.test(name)) return 'over';
    return this.#placeAtContent();
  }

  #placeAtContent(): Place {
    if (this.#isStray) return this.#place;
    return this.#place === 'after' || this.#hasTitle || this.#parser.startIndex >= MAX_STRAY
      ? 'over'
      : 'stray';
  }

  #text(text: string): void {
    if (this.#isOver) return;
    if (this.#inlineLicence !== undefined) this.#inlineLicence += text;
    else if (this.#place !== 'head' && this.#openContainers === 0 && /\S/.test(text)) this.#readStray(text);
  }

  #readStray(text: string): void {
    const isFirst = this.#strayText.length < LONGEST_NOTICE;
    // Xdebug opens its notices with "( ! )".
    if (isFirst) this.#strayText += text.replace(/[\s(!)]+/g, '').slice(0, LONGEST_NOTICE);
    const start = this.#strayText;
    const isNotice = NOTICES.some((label) => start.startsWith(label));
    if (this.#place === 'unknown' && !isNotice) {
      if (!NOTICES.some((label) => label.startsWith(start))) this.#finish();
      return;
    }
    this.#moveTo(this.#placeAtContent());
    if (isNotice && this.#isStray) this.#place = 'notice';
  }

  #close(name: string, isImplied: boolean): void {
    if (this.#isOver) return;
    if (this.#depth-- === this.#noticeDepth) this.#noticeDepth = undefined;
    if (CONTAINER.test(name)) this.#openContainers--;
    if (name === 'head' && !isImplied && this.#place === 'head') this.#place = 'after';
    if (this.#inlineLicence !== undefined) this.#readInline(this.#inlineLicence);
    this.#inlineLicence = undefined;
  }

  #moveTo(place: Place): void {
    if (place === 'over') this.#finish();
    else this.#place = place;
  }

  #finish(): void {
    this.#place = 'over';
    this.#parser.pause();
  }

  #readMeta({ name = '', content = '' }: Attributes): void {
    const addressee = name.trim().toLowerCase();
    const reserve = (subject: string, text: string): void => {
      if (this.readsMining) addStatement(this.#terms, reserveMining(subject, text, { url: this.page.href }));
    };
    if (addressee === 'tdm-reservation') {
      if (isReserved(content)) reserve("The page's TDMRep meta tag", 'meta tdm-reservation: 1');
    } else if (addressee === 'robots' || addressee === this.productToken.toLowerCase()) {
      const directives = directivesFor(this.productToken, content);
      if (directives.has('noai')) reserve("The page's robots meta tag", 'meta robots: noai');
      if (forbidsCaching(directives)) this.#terms.forbidsCaching = true;
    }
  }

  #readInline(text: string): void {
    this.#inlineLength += text.length;
    if (this.#inlineLength > MAX_INLINE)
      this.#terms.unreadable ??= "takes more than 128 KiB of the page's head";
    if (!checkLicenceLimit(this.#terms)) return;
    // XHTML wraps a script's text in CDATA.
    const trimmed = text.trim();
    const isWrapped = trimmed.startsWith('<![CDATA[') && trimmed.endsWith(']]>');
    const document = parseRsl(isWrapped ? trimmed.slice('<![CDATA['.length, -']]>'.length) : text);
    if ('unreadable' in document) this.#terms.unreadable = document.unreadable;
    else this.#terms.inlineLicences.push(document);
  }
}
