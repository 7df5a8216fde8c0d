import { type Element, isText } from 'domhandler';
import { toMarkdown } from './markdown.js';
import { findRegions } from './regions.js';
import { findStruck } from './struck.js';
import { descendants, lineage, parseTree, textOf } from './tree.js';

export interface HtmlReading {
  /** The main content, as Markdown. */
  readonly text: string;
  /** All else that a reader could see, less menus and footers. */
  readonly rest: string;
  /** What the page's URLs are relative to. */
  readonly base: string;
  readonly frames: readonly string[];
  /** The linked style sheets, if the page shows prices that they may strike out. */
  readonly styleSheets: readonly string[];
  /** The `content` of a meta refresh. One in `noscript` is meant only for browsers that cannot show the page. */
  readonly refresh?: { readonly content: string; readonly isFallback: boolean };
  readonly hasScripts: boolean;
}

const MAX_PRICE_LENGTH = 24;
const PRICE = /\p{Sc}\s?\d|\d\s?\p{Sc}|\d[.,]\d\d(?![.,]?\d)|\b(CHF|EUR|GBP|USD|kr)\b|\d\s?(zł|円|元)/u;

/** Throws if the page is past the limits of a tree. `css` is the text of its linked style sheets. */
export function readHtml(html: string, url: string, css: readonly string[] = [], type?: string): HtmlReading {
  const { root, elements } = parseTree(html, type === 'application/xhtml+xml');
  const named = (wanted: string): Element[] => elements.filter(({ name }) => name === wanted);
  const isWithin = (element: Element, wanted: string): boolean =>
    [...lineage(element)].some(({ name }) => name === wanted);

  const base =
    URL.parse(named('base').find(({ attribs }) => attribs.href)?.attribs.href ?? '', url)?.href ?? url;
  const { main, menus } = findRegions(root);
  const rendering = { base, struck: findStruck(elements, css), frames: new Set<string>() };
  const content = toMarkdown(main, { ...rendering, skipped: menus });
  const rest = main === root ? '' : toMarkdown(root, { ...rendering, skipped: new Set([...menus, main]) });

  const title = lineOf(named('title').find((title) => !isWithin(title, 'svg')));
  const heading = lineOf(descendants(main).find(({ name }) => name === 'h1'));
  const isRepeated = heading !== '' && (title.includes(heading) || heading.includes(title));
  const refresh = named('meta').find(({ attribs }) => attribs['http-equiv']?.toLowerCase() === 'refresh');
  const sheets = named('link').filter(
    ({ attribs }) => /^stylesheet$/i.test(attribs.rel ?? '') && attribs.media !== 'print',
  );
  return {
    text: title && !isRepeated ? `# ${title.replaceAll('<!--', '<\\!--')}\n\n${content}`.trimEnd() : content,
    rest,
    base,
    frames: [...rendering.frames],
    styleSheets:
      elements.filter(isPrice).length > 1
        ? sheets.flatMap(({ attribs: { href } }) => (href && URL.parse(href, base)?.href) || [])
        : [],
    refresh: refresh && { content: refresh.attribs.content ?? '', isFallback: isWithin(refresh, 'noscript') },
    hasScripts: named('script').length > 0,
  };
}

function lineOf(element: Element | undefined): string {
  return element ? textOf(element).replace(/\s+/g, ' ').trim() : '';
}

function isPrice({ children }: Element): boolean {
  return children.some(
    (node) => isText(node) && node.data.trim().length <= MAX_PRICE_LENGTH && PRICE.test(node.data),
  );
}
