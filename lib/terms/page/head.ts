import { TextDecoder } from 'node:util';
import type { Target } from '../../http/target.js';
import { involvesMining } from '../usage/tdmrep.js';
import type { Use } from '../uses.js';
import { HeadParser } from './head-parser.js';
import { RESTRICTION, type Stated } from './stated.js';
import { MAX_VALUE_LENGTH } from './tags.js';
import type { PageTerms } from './terms.js';

export interface HeadOptions {
  /** False if the response does not say that it is HTML, so that its first bytes must. */
  readonly isHtml?: boolean;
  readonly maxBytes?: number;
  /** Takes each tag that speaks of the page's use. */
  readonly stated?: Stated;
}

/** Reads the terms in an HTML page's head, as its bytes arrive. The caller bounds the look in time. */
export class HeadReader {
  bytesRead = 0;
  readonly #page: Target;
  readonly #productToken: string;
  readonly #readsMining: boolean;
  readonly #isHtml: boolean;
  readonly #maxBytes: number;
  readonly #stated: Stated;
  /** A first byte that came alone: two are needed to tell the encoding. */
  #held: Buffer | undefined;
  #parsing: { readonly decoder: TextDecoder; readonly parser: HeadParser } | undefined;
  #isOver = false;
  #isTooLong = false;

  constructor(
    page: Target,
    productToken: string,
    uses: readonly Use[],
    { isHtml = true, maxBytes = Infinity, stated = [] }: HeadOptions = {},
  ) {
    this.#page = page;
    this.#productToken = productToken;
    this.#readsMining = involvesMining(uses);
    this.#isHtml = isHtml;
    this.#maxBytes = maxBytes;
    this.#stated = stated;
  }

  /** Whether more of a head is due, so that the page cannot be judged on what has come. */
  get isInHead(): boolean {
    return !this.#isOver && (this.#parsing?.parser.isInHead ?? this.#isHtml);
  }

  /** Whether what has come holds anything for a reader. */
  get hasContent(): boolean {
    return this.#parsing !== undefined && !this.#parsing.parser.isBeforeBody;
  }

  /** Why the terms cannot be known, if that is so. It completes "The page's head …". */
  get unreadable(): string | undefined {
    if (this.#isTooLong) return `is longer than ${this.#maxBytes} bytes (limits.pageHeadBytes)`;
    return this.#parsing?.parser.hasOverlongTag
      ? `has a tag with an attribute of more than ${MAX_VALUE_LENGTH} characters`
      : undefined;
  }

  /** The length of the text that the terms keep alive. */
  get keptLength(): number {
    return this.#parsing?.parser.inlineLength ?? 0;
  }

  /** Takes decompressed bytes, and says whether nothing more need be seen. */
  write(chunk: Buffer): boolean {
    if (this.#isOver) return true;
    const room = this.#maxBytes - this.bytesRead;
    const bytes = chunk.length > room ? chunk.subarray(0, room) : chunk;
    this.bytesRead += bytes.length;
    this.#isOver = this.#read(bytes);
    if (chunk.length > room) this.stopAtLimit();
    return this.#isOver;
  }

  /** The body goes on, and no more of it can be read. */
  stopAtLimit(): void {
    this.#isTooLong ||= !this.#isOver && (this.#parsing?.parser.isBeforeBody ?? this.#isHtml);
    this.#isOver = true;
  }

  /** The terms in what has been written. */
  end(): PageTerms | undefined {
    return this.#parsing?.parser.end();
  }

  #read(chunk: Buffer): boolean {
    let bytes = chunk;
    if (!this.#parsing) {
      if (this.#held) bytes = Buffer.concat([this.#held, chunk]);
      if (bytes.length < 2) {
        this.#held = Buffer.from(bytes);
        return false;
      }
      const encoding = encodingOf(bytes);
      if (encoding === 'utf-8' && hasPlainHead(bytes)) return true;
      const parser = new HeadParser(
        this.#page,
        this.#productToken,
        this.#readsMining,
        this.#isHtml,
        this.#stated,
      );
      this.#parsing = { decoder: new TextDecoder(encoding), parser };
    }
    const { decoder, parser } = this.#parsing;
    return parser.write(decoder.decode(bytes, { stream: true }));
  }
}

/** Markup is ASCII, which every encoding of the web but UTF-16 writes alike. */
function encodingOf([first, second]: Buffer): 'utf-8' | 'utf-16le' | 'utf-16be' {
  if (first === 0xff || second === 0) return 'utf-16le';
  return first === 0xfe || first === 0 ? 'utf-16be' : 'utf-8';
}

// Templates write the + of application/rsl+xml as &#43;, hence the ampersand.
const TERMS = /rsl[+&]|tdm-(?:reservation|policy)|content\s*=\s*["']?none|rel\s*=[\s"'\w:-]{0,80}licen[sc]e/;
const END_OR_TERMS = new RegExp(`<body[\\s>]|${TERMS.source}|${RESTRICTION.source}`, 'i');

/** Between these, what looks like a tag is only text. */
const CONTAINERS = [
  ['<!--', '-->'],
  ...['script', 'style', 'title', 'template', 'noscript', 'noframes'].map((name) => [
    `<${name}`,
    `</${name}>`,
  ]),
] as const;

/**
 * Whether the first bytes of a page reach its <body>, with no sign of terms in it. Most do,
 * and this search spares them the parser. In any doubt it says no.
 */
export function hasPlainHead(bytes: Buffer): boolean {
  const text = bytes.toString('latin1');
  const at = text.search(END_OR_TERMS);
  if (text[at] !== '<') return false;
  const head = text.slice(0, at).toLowerCase();
  if (!head.trimEnd().endsWith('>') || endsInQuotes(head, '"') || endsInQuotes(head, "'")) return false;
  return CONTAINERS.every(([opening = '', closing = '']) => {
    const openedAt = head.includes(opening) ? head.lastIndexOf(opening) : -1;
    return openedAt < 0 || head.includes(closing, openedAt);
  });
}

/** An attribute's value may hold markup. If one is still open, the last quote mark follows an equals sign. */
function endsInQuotes(head: string, quote: string): boolean {
  return head.includes(quote) && head.slice(0, head.lastIndexOf(quote)).trimEnd().endsWith('=');
}
