import { TextDecoder } from 'node:util';
import type { Target } from '../path/target.js';
import { needsTdmRep } from '../usage/tdmrep.js';
import type { Use } from '../uses.js';
import { HeadParser } from './head-parser.js';
import { hasPlainHead } from './plain-head.js';
import type { PageTerms } from './terms.js';

/** Reads the terms in an HTML page's head, as its bytes arrive. The caller bounds the look in bytes and time. */
export class HeadReader {
  readonly #page: Target;
  readonly #productToken: string;
  readonly #readsMeta: boolean;
  /** A first byte that came alone: two are needed to tell the encoding. */
  #held: Buffer | undefined;
  #parsing: { readonly decoder: TextDecoder; readonly parser: HeadParser } | undefined;
  #isOver = false;

  constructor(page: Target, productToken: string, uses: readonly Use[]) {
    this.#page = page;
    this.#productToken = productToken;
    this.#readsMeta = needsTdmRep(uses);
  }

  /** Takes decompressed bytes, and says whether the head is over, so that nothing more need be seen. */
  write(chunk: Buffer): boolean {
    if (this.#isOver) return true;
    let bytes = chunk;
    if (!this.#parsing) {
      if (this.#held) bytes = Buffer.concat([this.#held, chunk]);
      if (bytes.length < 2) {
        this.#held = Buffer.from(bytes);
        return false;
      }
      const encoding = encodingOf(bytes);
      if (encoding === 'utf-8' && hasPlainHead(bytes, this.#readsMeta)) return (this.#isOver = true);
      const parser = new HeadParser(this.#page, this.#productToken, this.#readsMeta);
      this.#parsing = { decoder: new TextDecoder(encoding), parser };
    }
    const { decoder, parser } = this.#parsing;
    return (this.#isOver = parser.write(decoder.decode(bytes, { stream: true })));
  }

  /** The terms in what has been written. */
  end(): PageTerms | undefined {
    return this.#parsing?.parser.end();
  }
}

/** Markup is ASCII, which every encoding of the web but UTF-16 writes alike. */
function encodingOf([first, second]: Buffer): 'utf-8' | 'utf-16le' | 'utf-16be' {
  if (first === 0xff || second === 0) return 'utf-16le';
  return first === 0xfe || first === 0 ? 'utf-16be' : 'utf-8';
}
