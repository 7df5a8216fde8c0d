import type { Element } from 'domhandler';
import type { RefreshSource } from '../refresh.js';
import { toMarkdown } from './markdown.js';
import { findRegions } from './regions.js';
import { findStruck } from './struck.js';
import { findStyleSheets } from './style-sheets.js';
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
  readonly refreshes: readonly RefreshSource[];
  readonly hasScripts: boolean;
}

/** Throws if the page is past the limits of a tree. `css` is the text of its linked style sheets. */
export function readHtml(html: string, url: string, css: readonly string[] = [], type?: string): HtmlReading {
  const { root, elements } = parseTree(html, type === 'application/xhtml+xml');
  const named = (wanted: string): Element[] =>
    elements.filter((element) => element.name === wanted && isOwn(element));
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
  return {
    text: title && !isRepeated ? `# ${title.replaceAll('<!--', '<\\!--')}\n\n${content}`.trimEnd() : content,
    rest,
    base,
    frames: [...rendering.frames],
    styleSheets: findStyleSheets({ root, elements }, base),
    refreshes: named('meta')
      .filter(({ attribs }) => attribs['http-equiv']?.toLowerCase() === 'refresh')
      .map((meta) => ({ content: meta.attribs.content ?? '', isFallback: isWithin(meta, 'noscript') })),
    hasScripts: elements.some(({ name }) => name === 'script'),
  };
}

function lineOf(element: Element | undefined): string {
  return element ? textOf(element).replace(/\s+/g, ' ').trim() : '';
}

/** A title, base or refresh in a template or an inline frame is not the page's. */
function isOwn(element: Element): boolean {
  return ![...lineage(element)].some(({ name, attribs }) => name === 'template' || 'srcdoc' in attribs);
}
