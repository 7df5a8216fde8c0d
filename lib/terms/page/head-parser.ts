import { Parser } from 'htmlparser2';
import type { Target } from '../path/target.js';
import { parseRsl } from '../rsl/parse.js';
import { isReserved, reserveMining, saysNoAi } from '../usage/mining.js';
import {
  addLicenceLink,
  addStatement,
  isLicenceLink,
  isRslType,
  makeRoom,
  noTerms,
  type PageTerms,
  resolveLink,
  unlessEmpty,
} from './terms.js';

type Attributes = Partial<Record<string, string>>;

const HEAD_CONTENT =
  /^(html|head|base|basefont|bgsound|link|meta|title|script|style|noscript|noframes|template)$/;
const BODY_CONTENT = /^(body|frameset|main|article|section|header|nav|h[1-6]|p|pre|table|ul|ol)$/;
/** Nothing within these ends the head. */
const ENCLOSURE = /^(title|script|style|noscript|noframes|template)$/;

const LONGEST_INLINE = 128 * 1024;
/** Tags and attributes. Past this many, what is being read is no head. */
const MOST_PARTS = 20_000;
// The HTML parser's work grows with the square of the depth, and of the number of pieces that it is given.
const DEEPEST = 64;
const MOST_SMALL_PIECES = 1024;
const SMALL_PIECE = 1024;

/** Finds the terms in a page's head, and where the head ends. */
export class HeadParser {
  readonly #terms = noTerms();
  readonly #parser = new Parser({
    onattribute: () => this.#count(),
    onopentag: (name, attributes) => this.#open(name, attributes),
    ontext: (text) => this.#text(text),
    onclosetag: (name, isImplied) => this.#close(name, isImplied),
  });
  #base: Target | undefined;
  #hasHeadTag = false;
  #parts = 0;
  #depth = 0;
  #enclosures = 0;
  #inlineLicence: string | undefined;
  #inlineLength = 0;
  #waiting = '';
  #pieces = 0;
  #isOver = false;

  constructor(
    private readonly page: Target,
    private readonly productToken: string,
    private readonly readsMeta: boolean,
  ) {}

  /** Says whether the head is over. */
  write(text: string): boolean {
    this.#waiting += text;
    if (++this.#pieces <= MOST_SMALL_PIECES || this.#waiting.length >= SMALL_PIECE) this.#feed();
    return this.#isOver;
  }

  end(): PageTerms | undefined {
    this.#feed();
    if (this.#inlineLicence !== undefined) this.#terms.unreadable ??= "is cut off in the page's head";
    return unlessEmpty(this.#terms);
  }

  #feed(): void {
    if (!this.#isOver) this.#parser.write(this.#waiting);
    this.#waiting = '';
  }

  #count(): void {
    if (++this.#parts > MOST_PARTS) this.#finish();
  }

  #open(name: string, attributes: Attributes): void {
    this.#count();
    if (this.#isOver) return;
    // Pages put a stray <div> or <img> in their <head>, and still mean what follows it.
    const isBody = this.#hasHeadTag ? BODY_CONTENT.test(name) : !HEAD_CONTENT.test(name);
    if (++this.#depth > DEEPEST || (isBody && this.#enclosures === 0)) return this.#finish();
    if (ENCLOSURE.test(name)) this.#enclosures++;

    const { href, rel, type } = attributes;
    if (name === 'head') this.#hasHeadTag = true;
    else if (name === 'base' && href) this.#base ??= resolveLink(href, this.page) ?? this.page;
    else if (name === 'meta' && this.readsMeta) this.#readMeta(attributes);
    else if (name === 'script' && isRslType(type)) this.#inlineLicence = '';
    else if (name === 'link' && isLicenceLink(rel, type)) {
      addLicenceLink(this.#terms, href ?? '', this.#base ?? this.page);
    }
  }

  #text(text: string): void {
    if (this.#isOver) return;
    if (this.#inlineLicence !== undefined) this.#inlineLicence += text;
    else if (!this.#hasHeadTag && this.#enclosures === 0 && /\S/.test(text)) this.#finish();
  }

  #close(name: string, isImplied: boolean): void {
    if (this.#isOver) return;
    this.#depth--;
    if (ENCLOSURE.test(name)) this.#enclosures--;
    if (name === 'head' && !isImplied) this.#finish();
    if (this.#inlineLicence !== undefined) this.#readInline(this.#inlineLicence);
    this.#inlineLicence = undefined;
  }

  #finish(): void {
    this.#isOver = true;
    this.#parser.pause();
  }

  #readMeta({ name = '', content = '' }: Attributes): void {
    const addressee = name.trim().toLowerCase();
    const isForUs = addressee === 'robots' || addressee === this.productToken.toLowerCase();
    const source = { url: this.page.href };
    if (addressee === 'tdm-reservation' && isReserved(content)) {
      addStatement(
        this.#terms,
        reserveMining("The page's TDMRep meta tag", 'meta tdm-reservation: 1', source),
      );
    } else if (isForUs && saysNoAi(content, this.productToken)) {
      addStatement(this.#terms, reserveMining("The page's robots meta tag", 'meta robots: noai', source));
    }
  }

  #readInline(text: string): void {
    this.#inlineLength += text.length;
    if (this.#inlineLength > LONGEST_INLINE)
      this.#terms.unreadable ??= "takes more than 128 KiB of the page's head";
    if (!makeRoom(this.#terms)) return;
    const document = parseRsl(text);
    if ('unreadable' in document) this.#terms.unreadable = document.unreadable;
    else this.#terms.inlineLicences.push(document);
  }
}
