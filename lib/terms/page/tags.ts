import { Tokenizer } from 'htmlparser2';

export type Attributes = Partial<Record<string, string>>;

export interface TagListener {
  onOpen(name: string, attributes: Attributes): void;
  /** For an end tag, whether or not such an element is open, and for a tag that closes itself. */
  onClose(name: string): void;
  onText(text: string): void;
  onDoctype(): void;
}

/** A value that is longer is cut to one character more than this. */
export const MAX_VALUE_LENGTH = 128 * 1024;
/** Stands for a token that was so long that its start is no longer held. */
const OVERLONG = '?'.repeat(MAX_VALUE_LENGTH + 1);

/**
 * Reports the tags and text of an HTML stream, in constant memory and linear time. htmlparser2's own `Parser`
 * keeps each comment and attribute whole, and its work grows with the square of the depth of the tags.
 */
export class TagReader {
  readonly #tokenizer: Tokenizer;
  /** The latest of what was written, and its position in the stream. */
  #text = '';
  #offset = 0;
  /** The end of the latest token. No later one begins before it. */
  #reportedEnd = 0;

  /** Of a tag's attributes, only the `wanted` ones are reported. */
  constructor(wanted: readonly string[], listener: TagListener) {
    let [tag, name, value] = ['', '', ''];
    let attributes: Attributes = {};
    const addToValue = (text: string): void => {
      if (value.length <= MAX_VALUE_LENGTH) value += text.slice(0, MAX_VALUE_LENGTH + 1 - value.length);
    };
    const ignore = (): void => {};
    this.#tokenizer = new Tokenizer(
      // XHTML has <script/>, and is often served as HTML.
      { recognizeSelfClosing: true },
      {
        onopentagname: (start, end) => {
          tag = this.#slice(start, end).toLowerCase();
          attributes = {};
        },
        onattribname: (start, end) => (name = this.#slice(start, end).toLowerCase()),
        onattribdata: (start, end) => addToValue(this.#slice(start, end)),
        onattribentity: (codePoint) => addToValue(String.fromCodePoint(codePoint)),
        onattribend: () => {
          if (wanted.includes(name)) attributes[name] ??= value;
          value = '';
        },
        onopentagend: () => listener.onOpen(tag, attributes),
        onselfclosingtag: () => {
          listener.onOpen(tag, attributes);
          listener.onClose(tag);
        },
        onclosetag: (start, end) => listener.onClose(this.#slice(start, end).toLowerCase()),
        ontext: (start, end) => listener.onText(this.#slice(start, end)),
        ontextentity: (codePoint) => listener.onText(String.fromCodePoint(codePoint)),
        ondeclaration: (start, end) =>
          /^doctype\s*html/i.test(this.#slice(start, end)) && listener.onDoctype(),
        oncdata: ignore,
        oncomment: ignore,
        onprocessinginstruction: ignore,
        onend: ignore,
      },
    );
  }

  write(text: string): void {
    if (this.#text.length > 2 * MAX_VALUE_LENGTH) {
      this.#offset += this.#text.length - MAX_VALUE_LENGTH;
      this.#text = this.#text.slice(-MAX_VALUE_LENGTH);
    }
    this.#text += text;
    this.#tokenizer.write(text);
    // Hundreds of pages may be waiting for more of their heads.
    if (this.#reportedEnd <= this.#offset) return;
    this.#text = this.#text.slice(this.#reportedEnd - this.#offset);
    this.#offset = this.#reportedEnd;
  }

  /** Nothing more is reported. */
  stop(): void {
    this.#tokenizer.pause();
  }

  #slice(start: number, end: number): string {
    this.#reportedEnd = end;
    return start < this.#offset ? OVERLONG : this.#text.slice(start - this.#offset, end - this.#offset);
  }
}
