import { resolveUrl, type Target } from '../../http/target.js';
import { parseRsl } from '../rsl/parse.js';
import { isReserved, reserveMining } from '../usage/tdmrep.js';
import { directivesFor, forbidsCaching } from './directives.js';
import { addStated, addStatedLicence, RESTRICTION, type Stated } from './stated.js';
import { type Attributes, MAX_VALUE_LENGTH, TagReader } from './tags.js';
import {
  addLicenceLink,
  addStatement,
  isLicenceLink,
  isLicenceRelation,
  isRslType,
  checkLicenceLimit,
  noTerms,
  type PageTerms,
  unlessEmpty,
} from './terms.js';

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

const MAX_INLINE_LENGTH = 128 * 1024;

/** Finds the terms in a page's head, and where the head ends. Its memory does not grow with the head. */
export class HeadParser {
  readonly #terms = noTerms();
  readonly #tags = new TagReader(['class', 'content', 'href', 'name', 'rel', 'type'], {
    onOpen: (name, attributes) => this.#open(name, attributes),
    onText: (text) => this.#text(text),
    onClose: (name) => this.#close(name),
    onDoctype: () => this.#open('html', {}),
  });
  /** A tag that may state terms has an attribute that is too long to be read. */
  hasOverlongTag = false;
  /** The length of all inline licences together. */
  inlineLength = 0;
  #place: Place;
  #base: Target | undefined;
  #hasTitle = false;
  /** The first characters of stray text, less its spaces. */
  #strayText = '';
  /** The outermost open element within which nothing ends the head, and how deep its name is nested. */
  #container: { readonly name: string; depth: number } | undefined;
  #inlineLicence: string | undefined;

  constructor(
    private readonly page: Target,
    private readonly productToken: string,
    private readonly readsMining: boolean,
    isHtml: boolean,
    private readonly stated: Stated,
  ) {
    this.#place = isHtml ? 'start' : 'unknown';
  }

  /** Whether more of a head is due. If not, and it is not over either, what comes next may yet hold terms. */
  get isInHead(): boolean {
    if (this.#place === 'after') return this.#container !== undefined;
    return this.#place === 'start' || this.#place === 'notice' || this.#place === 'head';
  }

  /** Whether a head has begun, or is due, and the body has not. */
  get isBeforeBody(): boolean {
    return this.isInHead || this.#place === 'after';
  }

  get #isOver(): boolean {
    return this.#place === 'over';
  }

  get #isStray(): boolean {
    return this.#place === 'stray' || this.#place === 'notice';
  }

  /** Says whether the head is over. */
  write(text: string): boolean {
    this.#tags.write(text);
    return this.#isOver;
  }

  end(): PageTerms | undefined {
    if (this.#inlineLicence !== undefined) this.#terms.unreadable ??= "is cut off in the page's head";
    return unlessEmpty(this.#terms);
  }

  #open(name: string, attributes: Attributes): void {
    if (this.#container) {
      if (this.#container.name === name) this.#container.depth++;
    } else {
      // Xdebug writes its notices, as tables, wherever they occur.
      const isNotice = this.#place === 'head' && attributes.class?.includes('xdebug-');
      if (!isNotice) this.#moveTo(this.#placeAt(name));
      if (isNotice || CONTAINER.test(name)) this.#container = { name, depth: 1 };
    }
    if (this.#isOver || this.#place === 'stray') return;

    const { href, type } = attributes;
    if (name === 'title') this.#hasTitle = true;
    else if (name === 'base' && href) this.#base ??= resolveUrl(href, this.page) ?? this.page;
    else if (name === 'meta') this.#readMeta(attributes);
    else if (name === 'script' && isRslType(this.#checkLength(type))) this.#inlineLicence = '';
    else if (name === 'link') this.#readLink(attributes);
  }

  #readLink({ href = '', rel, type }: Attributes): void {
    const base = this.#base ?? this.page;
    if (isLicenceLink(this.#checkLength(rel), this.#checkLength(type)))
      addLicenceLink(this.#terms, href, base);
    if (isLicenceRelation(rel)) addStatedLicence(this.stated, href, base);
  }

  #checkLength(value = ''): string {
    if (value.length > MAX_VALUE_LENGTH) this.hasOverlongTag = true;
    return value;
  }

  /** Where an opening tag leads. */
  #placeAt(name: string): Place {
    const place = this.#place;
    if (place === 'over' || name === 'body' || name === 'frameset') return 'over';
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
    return this.#place === 'after' || this.#hasTitle ? 'over' : 'stray';
  }

  #text(text: string): void {
    if (this.#inlineLicence !== undefined) {
      if ((this.inlineLength += text.length) <= MAX_INLINE_LENGTH) this.#inlineLicence += text;
    } else if (this.#place !== 'head' && !this.#container && /\S/.test(text)) this.#readStray(text);
  }

  #readStray(text: string): void {
    const isFirst = this.#strayText.length < LONGEST_NOTICE;
    // Xdebug opens its notices with "( ! )".
    if (isFirst) this.#strayText += text.replace(/[\s(!)]+/g, '').slice(0, LONGEST_NOTICE);
    const start = this.#strayText;
    const isNotice = NOTICES.some((label) => start.startsWith(label));
    if (this.#place === 'unknown' && !isNotice) {
      if (!NOTICES.some((label) => label.startsWith(start))) this.#moveTo('over');
      return;
    }
    this.#moveTo(this.#placeAtContent());
    if (isNotice && this.#isStray) this.#place = 'notice';
  }

  #close(name: string): void {
    if (this.#container?.name === name && --this.#container.depth === 0) this.#container = undefined;
    if (name === 'head' && this.#place === 'head') [this.#place, this.#container] = ['after', undefined];
    if (this.#inlineLicence !== undefined) this.#readInline(this.#inlineLicence);
    this.#inlineLicence = undefined;
  }

  #moveTo(place: Place): void {
    this.#place = place;
    if (place === 'over') this.#tags.stop();
  }

  #readMeta({ name, content = '' }: Attributes): void {
    const addressee = this.#checkLength(name).trim().toLowerCase();
    const reserve = (subject: string, text: string): void => {
      if (this.readsMining) addStatement(this.#terms, reserveMining(subject, text, { url: this.page.href }));
    };
    const state = (): void => addStated(this.stated, `meta ${addressee}`, content);
    if (addressee === 'tdm-policy') state();
    else if (addressee === 'tdm-reservation') {
      state();
      if (isReserved(this.#checkLength(content)))
        reserve("The page's TDMRep meta tag", 'meta tdm-reservation: 1');
    } else if (addressee === 'robots' || addressee === this.productToken.toLowerCase()) {
      if (RESTRICTION.test(content) || /^none/i.test(content)) state();
      const directives = directivesFor(this.productToken, this.#checkLength(content));
      if (directives.has('noai')) reserve("The page's robots meta tag", 'meta robots: noai');
      if (forbidsCaching(directives)) this.#terms.forbidsCaching = true;
    }
  }

  #readInline(text: string): void {
    if (this.inlineLength > MAX_INLINE_LENGTH)
      this.#terms.unreadable ??= "takes more than 128 KiB of the page's head";
    if (!checkLicenceLimit(this.#terms)) return;
    // XHTML wraps a script's text in CDATA.
    const trimmed = text.trim();
    const isWrapped = trimmed.startsWith('<![CDATA[') && trimmed.endsWith(']]>');
    const xml = isWrapped ? trimmed.slice('<![CDATA['.length, -']]>'.length) : text;
    // Without the copy, the licence would keep alive all the text that it was cut from.
    const copy = structuredClone(xml);
    const document = parseRsl(copy);
    if ('unreadable' in document) this.#terms.unreadable = document.unreadable;
    else this.#terms.inlineLicences.push({ ...document, text: copy, readAt: Date.now() });
  }
}
