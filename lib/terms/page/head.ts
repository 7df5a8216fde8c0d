import { TextDecoder } from 'node:util';
import type { Target } from '../../http/target.js';
import { involvesMining } from '../usage/tdmrep.js';
import type { Use } from '../uses.js';
import { HeadParser } from './head-parser.js';
import type { PageTerms } from './terms.js';

export interface HeadOptions {
  /** False if the response does not say that it is HTML, so that its first bytes must. */
  readonly isHtml?: boolean;
  readonly maxBytes?: number;
}

/** Reads the terms in an HTML page's head, as its bytes arrive. The caller bounds the look in time. */
export class HeadReader {
  bytesRead = 0;
  readonly #page: Target;
  readonly #productToken: string;
  readonly #readsMining: boolean;
  readonly #isHtml: boolean;
  readonly #maxBytes: number;
  /** A first byte that came alone: two are needed to tell the encoding. */
  #held: Buffer | undefined;
  #parsing: { readonly decoder: TextDecoder; readonly parser: HeadParser } | undefined;
  #isOver = false;

  constructor(
    page: Target,
    productToken: string,
    uses: readonly Use[],
    { isHtml = true, maxBytes = Infinity }: HeadOptions = {},
  ) {
    this.#page = page;
    this.#productToken = productToken;
    this.#readsMining = involvesMining(uses);
    this.#isHtml = isHtml;
    this.#maxBytes = maxBytes;
  }

  /** Whether more of a head is due, so that the page cannot be judged on what has come. */
  get isInHead(): boolean {
    return !this.#isOver && (this.#parsing?.parser.isInHead ?? this.#isHtml);
  }

  /** Takes decompressed bytes, and says whether the head is over, so that nothing more need be seen. */
  write(chunk: Buffer): boolean {
    if (this.#isOver) return true;
    const room = this.#maxBytes - this.bytesRead;
    const bytes = chunk.length > room ? chunk.subarray(0, room) : chunk;
    this.bytesRead += bytes.length;
    return (this.#isOver = this.#read(bytes) || bytes.length === room);
  }

  /** Brings `isInHead` up to date, which may lag behind a page that comes in very many small pieces. */
  flush(): void {
    this.#parsing?.parser.flush();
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
      if (encoding === 'utf-8' && hasPlainHead(bytes, this.#readsMining)) return true;
      const parser = new HeadParser(this.#page, this.#productToken, this.#readsMining, this.#isHtml);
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
const END_OR_TERMS = /<body[\s>]|rsl[+&]|no(?:archive|cache)/i;
const END_OR_MINING_TERMS = /<body[\s>]|rsl[+&]|no(?:archive|cache|ai)|tdm-reservation/i;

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
export function hasPlainHead(bytes: Buffer, readsMining: boolean): boolean {
  const text = bytes.toString('latin1');
  const at = text.search(readsMining ? END_OR_MINING_TERMS : END_OR_TERMS);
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
