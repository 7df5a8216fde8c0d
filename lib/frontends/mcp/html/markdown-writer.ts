/** What parts two pieces of text, from the weakest to the strongest. */
const GAPS = ['', ' ', '\n', '\n\n'] as const;
type Gap = (typeof GAPS)[number];

/** Deeper lists and quotations are not indented further, or each line could be longer than the page. */
const MAX_PREFIXES = 12;

/**
 * Builds Markdown from a stream of text. Gaps, marks and prefixes are written only once text follows, so an empty
 * element leaves nothing behind, and a link or a strike-out that spans paragraphs is repeated in each.
 */
export class MarkdownWriter {
  readonly #parts: string[] = [];
  #gap: Gap = '';
  #isOneLine = false;
  readonly #marks: { open: string; close: string; isOpen: boolean }[] = [];
  readonly #prefixes: { first: string; later: string; isUsed: boolean }[] = [];

  /** Grows whenever something is written. */
  get position(): number {
    return this.#parts.length;
  }

  toString(): string {
    return this.#parts.join('');
  }

  /** Collapses white space as a browser does, and escapes what would pass for a strike-out or for our own comments. */
  text(text: string): void {
    const words = text.replace(/\s+/g, ' ').replaceAll('~~', '\\~\\~').replaceAll('<!--', '<\\!--');
    if (words.startsWith(' ')) this.gap(' ');
    if (words.trim()) this.verbatim((this.#isOneLine ? words.replaceAll('|', '\\|') : words).trim());
    if (words.endsWith(' ')) this.gap(' ');
  }

  verbatim(text: string): void {
    const isNewLine = this.#gap.includes('\n') || this.position === 0;
    if (isNewLine) for (const mark of this.#marks.toReversed()) this.#close(mark);
    let lead: string = this.position === 0 ? '' : this.#gap;
    if (lead === '\n\n') lead = `\n${this.#indent().trimEnd()}\n`;
    for (const prefix of isNewLine ? this.#prefixes : []) {
      lead += prefix.isUsed ? prefix.later : prefix.first;
      prefix.isUsed = true;
    }
    for (const mark of this.#marks) {
      if (!mark.isOpen) lead += mark.open;
      mark.isOpen = true;
    }
    this.#parts.push(lead + text.replaceAll('\n', () => (this.#isOneLine ? ' ' : `\n${this.#indent()}`)));
    this.#gap = '';
  }

  gap(gap: Gap): void {
    const allowed = this.#isOneLine && gap ? ' ' : gap;
    // The text of a list's item begins beside its marker, whatever blocks it is wrapped in.
    const isAtMarker = this.#prefixes.at(-1)?.isUsed === false;
    if (!isAtMarker && GAPS.indexOf(allowed) > GAPS.indexOf(this.#gap)) this.#gap = allowed;
  }

  /** Ends a line with no blank one after it, as between the items of a list. */
  tighten(): void {
    if (this.#gap === '\n\n') this.#gap = '\n';
  }

  /** Sets what `write` writes apart by `gap`. */
  apart(gap: Gap, write: () => void): void {
    this.gap(gap);
    write();
    this.gap(gap);
  }

  marked(open: string, close: string, write: () => void): void {
    if (this.#marks.some((mark) => mark.open === open && mark.close === close)) return write();
    const mark = { open, close, isOpen: false };
    this.#marks.push(mark);
    write();
    this.#marks.pop();
    this.#close(mark);
  }

  /** Starts the first line with `first`, and the others with `later`. */
  prefixed(first: string, later: string, write: () => void): void {
    if (this.#isOneLine || this.#prefixes.length >= MAX_PREFIXES) return write();
    this.#prefixes.push({ first, later, isUsed: false });
    write();
    this.#prefixes.pop();
  }

  /** For a heading or a table's row, which Markdown ends at a line break. */
  oneLine(write: () => void): void {
    const before = this.#isOneLine;
    this.#isOneLine = true;
    write();
    this.#isOneLine = before;
  }

  #indent(): string {
    return this.#prefixes.map(({ later, isUsed }) => (isUsed ? later : '')).join('');
  }

  #close(mark: { close: string; isOpen: boolean }): void {
    if (mark.isOpen) this.#parts.push(mark.close);
    mark.isOpen = false;
  }
}
