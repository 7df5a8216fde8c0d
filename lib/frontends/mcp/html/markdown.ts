// Writes a part of a page as Markdown. An element with no rule of its own gives all that it holds, so markup that
// nobody foresaw can lose its form but not its words.
import { type AnyNode, type ChildNode, type Document, type Element, isTag, isText } from 'domhandler';
import { MarkdownWriter } from './markdown-writer.js';
import { frameMarker } from './markers.js';
import { formulaOf } from './math.js';
import { type Grid, gridOf } from './table.js';
import { BLOCKS, descendants, isUnseen, lineage, textOf } from './tree.js';

export interface Rendering {
  /** What links are relative to. */
  readonly base: string;
  readonly struck: ReadonlySet<Element>;
  readonly skipped: ReadonlySet<Document | Element>;
  /** Gets the URL of each frame, whose place in the text `frameMarker` marks. */
  readonly frames: Set<string>;
}

/** Each is a box of its own, so its words never run on into the next. */
const BOXES = new Set(
  'audio button canvas desc foreignObject input label meter object output progress select svg text video'.split(
    ' ',
  ),
);
const NOT_TEXT = /^(img|input|i?frame|math|select|svg|table|textarea)$/;
const MARKS = new Map(
  Object.entries({ b: '**', strong: '**', i: '*', em: '*', code: '`', q: '"', sup: '^' }),
);

export function toMarkdown(part: Document | Element, rendering: Rendering): string {
  return new Renderer(rendering).render(part);
}

class Renderer {
  readonly #page: Rendering;
  readonly #out = new MarkdownWriter();
  /** Of the table that is being written, unless it only lays the page out. */
  #grid: Grid | undefined;
  /** Of the list that is being written, if it is ordered. */
  #itemNumber: number | undefined;
  #keepsLines = false;

  constructor(page: Rendering) {
    this.#page = page;
  }

  render(part: Document | Element): string {
    const isStruck = [...lineage(part)].some((element) => this.#page.struck.has(element));
    if (isStruck) this.#out.marked('~~', '~~', () => this.#children(part));
    else this.#children(part);
    return this.#out.toString();
  }

  /** An element with no text, such as an icon, is named by its label. */
  #children(parent: Document | Element): void {
    const out = this.#out;
    const { position } = out;
    for (const [index, child] of parent.children.entries()) {
      if (isText(child)) this.#text(child.data);
      if (!isTag(child)) continue;
      if (areSeparate(parent.children[index - 1], child)) out.gap(' ');
      this.#element(child);
    }
    if (out.position === position && isTag(parent)) out.text(labelOf(parent));
  }

  #text(text: string): void {
    if (!this.#keepsLines) return this.#out.text(text);
    for (const [index, line] of text.split('\n').entries()) {
      const indent = index > 0 ? (/^[ \t]*/.exec(line)?.[0] ?? '') : '';
      if (index > 0) this.#out.gap('\n');
      if (indent) this.#out.verbatim(indent);
      this.#out.text(line.slice(indent.length));
    }
  }

  #withLines(write: () => void): void {
    const outer = this.#keepsLines;
    this.#keepsLines = true;
    write();
    this.#keepsLines = outer;
  }

  #element(element: Element): void {
    const { name } = element;
    const out = this.#out;
    if (this.#page.skipped.has(element)) return out.gap('\n\n');
    const write = (): void => this.#content(element, () => this.#children(element));
    const gap =
      name === 'li' || this.#grid?.has(element) ? '' : BLOCKS.has(name) ? '\n\n' : BOXES.has(name) ? ' ' : '';
    out.apart(gap, this.#page.struck.has(element) ? () => out.marked('~~', '~~', write) : write);
  }

  #content(element: Element, children: () => void): void {
    const { name, attribs } = element;
    const out = this.#out;
    const mark = MARKS.get(name);
    if (mark) return out.marked(mark, mark, children);
    if (/^h[1-6]$/.test(name))
      return out.prefixed(`${'#'.repeat(Number(name[1]))} `, '', () =>
        // A heading that is never closed holds the paragraphs after it.
        descendants(element).some(({ name }) => name === 'p') ? children() : out.oneLine(children),
      );
    switch (name) {
      case 'br':
        return out.gap('\n');
      case 'hr':
        return out.verbatim('---');
      case 'blockquote':
        return out.prefixed('> ', '> ', children);
      case 'dd':
        return out.prefixed(': ', '  ', children);
      case 'ol':
      case 'ul':
        return this.#list(element, children);
      case 'li':
        return this.#item(element, children);
      case 'table':
        return this.#table(element, children);
      case 'tr':
        return this.#grid?.has(element) ? this.#row(element, this.#grid) : children();
      case 'pre':
      case 'listing':
      case 'plaintext':
      case 'xmp':
        return this.#preformatted(element, children);
      case 'a':
      case 'area':
        return this.#link(attribs.href, children);
      case 'audio':
      case 'video':
      case 'embed':
      case 'object':
        return this.#link(attribs.src ?? attribs.data ?? sourceOf(element), children, name);
      case 'img':
        return this.#image(element);
      case 'frame':
      case 'iframe':
        return this.#frame(element);
      case 'input':
        return out.text(shownIn(element));
      case 'textarea':
        return out.apart('\n', () =>
          this.#withLines(() => this.#text(textOf(element) || (attribs.placeholder ?? ''))),
        );
      case 'optgroup':
        out.apart('\n', () => out.text(attribs.label ?? ''));
        return children();
      case 'option':
        return out.apart('\n', () => out.text(optionText(element)));
      case 'meter':
      case 'progress':
        return textOf(element).trim() ? children() : out.text(`${attribs.value ?? '?'}/${attribs.max ?? 1}`);
      case 'rt':
        return element.parent?.children.some((node) => isTag(node) && node.name === 'rp')
          ? children()
          : out.marked('(', ')', children);
      case 'tspan':
        return out.apart('x' in attribs || 'y' in attribs || 'dy' in attribs ? ' ' : '', children);
      case 'math':
        // One that is never closed holds the blocks after it.
        if (descendants(element).some(({ name }) => BLOCKS.has(name))) return children();
        return out.marked('$', '$', () => out.text(formulaOf(element)));
      case 'script':
        if (attribs.type?.startsWith('math/tex')) out.marked('$', '$', () => out.text(textOf(element)));
        return;
      case 'title':
        // In a drawing, it names a shape, such as a bar of a chart.
        if ([...lineage(element)].some(({ name }) => name === 'svg')) out.apart(' ', children);
        return;
      default:
        if (!isUnseen(element) && !repeatsFormula(element)) children();
    }
  }

  #list(list: Element, children: () => void): void {
    const { name, attribs } = list;
    const outer = this.#itemNumber;
    const start = parseInt(attribs.start ?? '');
    const first = 'reversed' in attribs ? list.children.filter(isTag).length : 1;
    this.#itemNumber = name === 'ul' ? undefined : Number.isNaN(start) ? first : start;
    children();
    this.#itemNumber = outer;
  }

  #item({ attribs, parent }: Element, children: () => void): void {
    const number =
      this.#itemNumber === undefined ? undefined : parseInt(attribs.value ?? '') || this.#itemNumber;
    const marker = number === undefined ? '- ' : `${number}. `;
    const step = parent && isTag(parent) && 'reversed' in parent.attribs ? -1 : 1;
    if (number !== undefined) this.#itemNumber = number + step;
    const { position } = this.#out;
    this.#out.apart('\n', () => this.#out.prefixed(marker, ' '.repeat(marker.length), children));
    if (this.#out.position > position) this.#out.tighten();
  }

  #table(table: Element, children: () => void): void {
    const outer = this.#grid;
    this.#grid = gridOf(table);
    children();
    this.#grid = outer;
  }

  #row(row: Element, grid: Grid): void {
    const out = this.#out;
    const isFirst = grid.keys().next().value === row;
    const places = grid.get(row) ?? [];
    const width = isFirst
      ? [...grid.values()].reduce((most, { length }) => Math.max(most, length), 0)
      : places.length;
    if (!isFirst) out.tighten();
    out.gap('\n');
    out.verbatim('|');
    for (let column = 0; column < width; column++) {
      const cell = places[column];
      out.oneLine(() => out.apart(' ', () => cell && this.#element(cell)));
      out.verbatim('|');
    }
    if (isFirst) out.verbatim(`\n|${' --- |'.repeat(width)}`);
    out.gap('\n');
  }

  #preformatted(element: Element, children: () => void): void {
    const inner = descendants(element);
    // A code block can show nothing but text. The links of a directory listing matter more than those of code.
    const isCode = inner[0]?.name === 'code';
    const needsMarkup = (node: Element): boolean =>
      this.#page.struck.has(node) ||
      this.#page.skipped.has(node) ||
      NOT_TEXT.test(node.name) ||
      ('href' in node.attribs && !(isCode && textOf(node)));
    if (inner.some(needsMarkup)) return this.#withLines(children);
    const code = linesOf(element).replace(/\r\n?/g, '\n').replace(/^\n+/, '').trimEnd();
    const classes = [element, ...inner.slice(0, 1)].map(({ attribs }) => attribs.class).join(' ');
    const language = /\blang(?:uage)?-([\w+#-]+)/.exec(classes)?.[1] ?? '';
    const fence = (code.match(/`{3,}/g) ?? []).reduce(
      (fence, run) => (run < fence ? fence : `${run}\``),
      '```',
    );
    if (code) this.#out.verbatim(`${fence}${language}\n${code}\n${fence}`);
  }

  /** One with neither text nor a label is named by `fallback`. */
  #link(reference: string | undefined, children: () => void, fallback = ''): void {
    const url = this.#urlOf(reference);
    if (!url) return children();
    this.#out.marked('[', `](${url})`, () => {
      const { position } = this.#out;
      children();
      if (this.#out.position === position) this.#out.text(fallback);
    });
  }

  #image(image: Element): void {
    const { alt = '', src, 'data-src': lazySource } = image.attribs;
    const url = this.#urlOf(lazySource) ?? this.#urlOf(src) ?? '';
    if (alt.trim()) this.#out.marked('![', `](${url})`, () => this.#out.text(alt.trim()));
    else if (url && !isPixel(image)) this.#out.verbatim(`![](${url})`);
  }

  #frame(frame: Element): void {
    const url = this.#urlOf(frame.attribs['data-src']) ?? this.#urlOf(frame.attribs.src);
    if (!url?.startsWith('http') || isPixel(frame)) return;
    this.#page.frames.add(url);
    this.#out.apart('\n\n', () => this.#out.verbatim(frameMarker(url)));
  }

  /** An inline image would fill whole slices with base64. */
  #urlOf(reference: string | undefined): string | undefined {
    const url = reference?.trim() ? URL.parse(reference, this.#page.base) : null;
    if (!url || /^(about|blob|data|javascript):$/.test(url.protocol)) return undefined;
    return url.href.replaceAll(' ', '%20');
  }
}

/** Styles often set two elements apart that the markup does not. Two prices must not become one number. */
function areSeparate(before: ChildNode | undefined, element: Element): boolean {
  if (!before || !isTag(before) || /^su[bp]$/.test(element.name)) return false;
  if ([before, element, element.parent].some(isLaidOut)) return true;
  return /^(\d\d|[\p{Ll}\d][\p{Lu}\p{Sc}]|\p{Ll}\d|\p{Sc}\p{Sc})$/u.test(
    edgeOf(before, -1) + edgeOf(element, 0),
  );
}

function isLaidOut(node: AnyNode | null): boolean {
  if (!node || !isTag(node)) return false;
  return node.name.includes('-') || /display\s*:\s*(?!inline\s*(;|$))[a-z]/i.test(node.attribs.style ?? '');
}

/** The first or last character. */
function edgeOf(node: ChildNode | undefined, at: 0 | -1): string {
  if (node && isText(node)) return node.data.at(at) ?? '';
  return node && isTag(node) ? edgeOf(node.children.at(at), at) : '';
}

function linesOf(node: ChildNode): string {
  if (!isTag(node)) return textOf(node);
  const text = isUnseen(node) ? '' : node.children.map(linesOf).join('');
  return (node.name === 'br' || BLOCKS.has(node.name)) && !text.endsWith('\n') ? `${text}\n` : text;
}

function labelOf({ name, attribs }: Element): string {
  const label = attribs['aria-label'] || attribs.alt || attribs.title;
  return label && name !== 'link' && name !== 'meta' ? ` ${label} ` : '';
}

function shownIn({ attribs }: Element): string {
  const type = attribs.type?.toLowerCase();
  if (type === 'hidden') return '';
  if (type === 'checkbox' || type === 'radio') return 'checked' in attribs ? '[x]' : '[ ]';
  const shown =
    type === 'image' ? attribs.alt : (type !== 'password' && attribs.value) || attribs.placeholder;
  return shown ? `[${shown}]` : '';
}

function optionText(option: Element): string {
  const { label, value = '' } = option.attribs;
  const text = label || textOf(option).trim() || value;
  return 'selected' in option.attribs ? `[x] ${text}` : text;
}

function sourceOf(media: Element): string | undefined {
  return media.children.filter(isTag).find(({ name }) => name === 'source')?.attribs.src;
}

/** KaTeX usually gives each formula twice: as MathML, and drawn. */
function repeatsFormula({ attribs, parent }: Element): boolean {
  return attribs.class === 'katex-html' && descendants(parent as Element).some(({ name }) => name === 'math');
}

/** It is there to count visits. */
function isPixel({ attribs }: Element): boolean {
  return [attribs.width, attribs.height].every((length) => /^[01](px)?$/.test(length ?? ''));
}
