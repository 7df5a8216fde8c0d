import type { InterimResponse } from '../../http/message.js';
import { UpstreamFailure } from '../../refusal/failure.js';
import { type Head, headersOf, isStatusLine, repairHead, NOT_HTTP, wellFormedHead } from './head.js';

export const CUT_SHORT = new UpstreamFailure('the answer was cut short');
const HEAD_TOO_LARGE = new UpstreamFailure("the answer's header fields are too large");
const BAD_CHUNKS = new UpstreamFailure("the answer's chunks are not framed as their sizes say");
export const ENDLESS_INTERIM = new UpstreamFailure('interim answers came without end');

const LF = 0x0a;
const END_OF_HEAD = Buffer.from('\r\n\r\n');
const EMPTY_LINE = /^\r*\n$/;
const BLANK_LINE = /^[ \t\r]*\n$/;
const WELL_FORMED_SIZE = /^[\da-f]+\r\n$/i;
// Anything may follow the digits, as in curl, unless they are 0: `0x5` must not pass for the last chunk.
const SIZE = /^[ \t]*0*([1-9a-f][\da-f]{0,12}(?![\da-f])|0(?=[ \t\r\n;]))/i;
const PROCESSING = 'HTTP/1.1 102 Processing\r\n\r\n';
export const MAX_INTERIM_BYTES = 1 << 20;

/** What the next byte is part of. */
type Part = 'nothing' | 'head' | 'body' | 'chunk-size' | 'chunk' | 'chunk-end' | 'trailers' | 'rest';

/**
 * Follows the responses on one connection, and puts out each as strict HTTP/1.1. Well-formed bytes go out as the
 * buffers they came in. It acts on whole lines only, so packet boundaries change nothing.
 */
export class LenientParser {
  /** Why the response cannot be read to its end. */
  failure: UpstreamFailure | undefined;
  /** Of the response in hand, once its head has been read. */
  status = 0;
  /** What has come since the request is an answer to it, and not the leftovers of an earlier one. */
  hasStatusLine = false;
  readonly #maxLineBytes: number;
  readonly #output: (bytes: Buffer) => void;
  readonly #onInterim: ((response: InterimResponse) => void) | undefined;
  #part: Part = 'nothing';
  #method = '';
  #mayUpgrade = false;
  #isRepaired = false;
  /** Of the body or the chunk. */
  #bytesLeft = 0;
  /** Read as lines since the last head or chunk. */
  #lineBytes = 0;
  #interimBytes = 0;
  #partialLine = '';
  #headLines: string[] = [];
  /** Where the bytes begin, in the buffer being read, that are to go out unchanged. */
  #keptFrom = 0;

  constructor(
    maxHeadBytes: number,
    output: (bytes: Buffer) => void,
    onInterim?: (response: InterimResponse) => void,
  ) {
    // The parser that follows applies the exact limit, to names and values alone.
    this.#maxLineBytes = 2 * maxHeadBytes;
    this.#output = output;
    this.#onInterim = onInterim;
  }

  /**
   * Nothing more may be read from this connection. After a repaired response, the site and the proxy might
   * disagree on where the next one begins.
   */
  get isFinished(): boolean {
    return this.failure !== undefined || (this.#isRepaired && this.#part === 'nothing');
  }

  get isAwaitingBytes(): boolean {
    return this.#part !== 'nothing';
  }

  /** Only the end of the connection can end this response. */
  get endsByClosing(): boolean {
    return this.#part === 'rest';
  }

  /** A request is going out. */
  expect(method: string, mayUpgrade = false): void {
    this.#part = 'head';
    this.#method = method;
    this.#mayUpgrade = mayUpgrade;
    this.hasStatusLine = false;
    this.status = this.#lineBytes = this.#interimBytes = 0;
  }

  write(bytes: Buffer): void {
    let at = (this.#keptFrom = 0);
    while (at < bytes.length && this.#part !== 'nothing' && !this.failure) at = this.#read(bytes, at);
    this.#flush(bytes, at);
    // Bytes that answer no request are dropped.
    if (at < bytes.length) this.#isRepaired = true;
  }

  /** The site has closed the connection in good order. */
  end(): void {
    if (this.#headLines.length > 0 && !this.#partialLine && !this.failure) this.#endHead();
    const hasBegun = this.#part !== 'head' || this.#lineBytes > 0;
    if (this.isAwaitingBytes && !this.endsByClosing && hasBegun) this.failure ??= CUT_SHORT;
  }

  /** Reads one part, or as much of it as there is, and returns where it stopped. */
  #read(bytes: Buffer, at: number): number {
    if (this.#part === 'rest') return bytes.length;
    if (this.#part === 'body' || this.#part === 'chunk') {
      const length = Math.min(this.#bytesLeft, bytes.length - at);
      if ((this.#bytesLeft -= length) === 0) this.#part = this.#part === 'body' ? 'nothing' : 'chunk-end';
      return at + length;
    }
    const isStart = this.#part === 'head' && this.#lineBytes + this.#interimBytes === 0;
    return (isStart && this.#passWellFormedHead(bytes, at)) || this.#readLine(bytes, at);
  }

  /** The usual case, in one step. Returns 0 if it is not that. */
  #passWellFormedHead(bytes: Buffer, at: number): number {
    const end = bytes.indexOf(END_OF_HEAD, at) + END_OF_HEAD.length;
    if (end < END_OF_HEAD.length || end - at > this.#maxLineBytes) return 0;
    const head = wellFormedHead(bytes.toString('latin1', at, end), this.#method);
    if (!head || head.status < 200) return 0;
    this.#beginBody(head);
    return end;
  }

  #readLine(bytes: Buffer, at: number): number {
    const end = bytes.indexOf(LF, at) + 1 || bytes.length;
    const piece = bytes.toString('latin1', at, end);
    let repaired = '';
    if ((this.#lineBytes += piece.length) > this.#maxLineBytes)
      this.failure = this.#part === 'head' ? HEAD_TOO_LARGE : BAD_CHUNKS;
    else if (bytes[end - 1] !== LF) this.#partialLine += piece;
    else {
      const line = this.#partialLine + piece;
      this.#partialLine = '';
      if (this.#part === 'head') repaired = this.#onHeadLine(line);
      else if ((repaired = this.#onChunkLine(line)) !== line) this.#isRepaired = true;
    }
    if (repaired !== piece) {
      this.#flush(bytes, at);
      this.#keptFrom = end;
      if (repaired) this.#output(Buffer.from(repaired, 'latin1'));
    }
    return end;
  }

  #flush(bytes: Buffer, end: number): void {
    const length = end - this.#keptFrom;
    if (length > 0) this.#output(length === bytes.length ? bytes : bytes.subarray(this.#keptFrom, end));
  }

  /** Returns what goes out: nothing until the head is whole. */
  #onHeadLine(line: string): string {
    const lines = this.#headLines;
    if (lines.length > 0 && EMPTY_LINE.test(line)) return this.#onHead(lines.splice(0), line);
    if (lines.length > 0 || isStatusLine(line)) lines.push(line);
    else if (BLANK_LINE.test(line)) this.#isRepaired = true;
    else this.failure = NOT_HTTP;
    this.hasStatusLine ||= lines.length > 0;
    return '';
  }

  #onHead(lines: string[], emptyLine: string): string {
    const wellFormed = wellFormedHead(lines.join('') + emptyLine, this.#method);
    const head = wellFormed ?? repairHead(lines, this.#method);
    if (!wellFormed) this.#isRepaired = true;
    if (head instanceof UpstreamFailure) return this.#fail(head);
    if (head.status === 101 && !this.#mayUpgrade) return this.#fail(NOT_HTTP);
    if (head.status === 101 || head.status >= 200) {
      this.#beginBody(head);
      return head.text;
    }
    if ((this.#interimBytes += this.#lineBytes) > MAX_INTERIM_BYTES) return this.#fail(ENDLESS_INTERIM);
    this.#lineBytes = 0;
    this.#onInterim?.({ status: head.status, headers: headersOf(head) });
    // Of the interim answers only 102 asks for more time, which undici grants on seeing it.
    return head.status === 102 ? PROCESSING : '';
  }

  /** Some sites close in place of a head's empty line. A success that might have had a body is cut short. */
  #endHead(): void {
    const head = repairHead(this.#headLines.splice(0), this.#method);
    if (head instanceof UpstreamFailure || head.status < 200) return;
    if (head.framing !== 0 && (head.framing !== 'close' || head.status < 300)) return;
    this.#isRepaired = true;
    this.#beginBody(head);
    this.#output(Buffer.from(head.text, 'latin1'));
  }

  #beginBody({ status, framing }: Head): void {
    this.status = status;
    this.hasStatusLine = true;
    this.#lineBytes = 0;
    if (status === 101 || framing === 'close') this.#part = 'rest';
    else if (framing === 'chunked') this.#part = 'chunk-size';
    else this.#part = (this.#bytesLeft = framing) > 0 ? 'body' : 'nothing';
  }

  /** Returns the line as it goes out. Chunk extensions and trailers are not relayed, so they are dropped. */
  #onChunkLine(line: string): string {
    if (this.#part === 'chunk-size') {
      const digits = SIZE.exec(line)?.[1];
      if (!digits) return BLANK_LINE.test(line) ? '' : this.#fail(BAD_CHUNKS);
      this.#bytesLeft = parseInt(digits, 16);
      this.#part = this.#bytesLeft > 0 ? 'chunk' : 'trailers';
      this.#lineBytes = 0;
      return WELL_FORMED_SIZE.test(line) ? line : `${digits}\r\n`;
    }
    if (!BLANK_LINE.test(line)) return this.#part === 'trailers' ? '' : this.#fail(BAD_CHUNKS);
    this.#part = this.#part === 'trailers' ? 'nothing' : 'chunk-size';
    return '\r\n';
  }

  #fail(failure: UpstreamFailure): '' {
    this.failure = failure;
    return '';
  }
}
