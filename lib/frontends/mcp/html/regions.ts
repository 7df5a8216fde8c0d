// Divides a page into its main content, its menus and footers, and the rest. A wrong guess at the main content
// only moves text to the rest of the page, so the guess may be bold. Menus are dropped, so that test is strict.
import { type Document, type Element, isTag, isText } from 'domhandler';
import { BLOCKS, descendants, isUnseen, lineage, namesOf } from './tree.js';

export interface Regions {
  readonly main: Document | Element;
  readonly menus: ReadonlySet<Element>;
}

/** Lengths count characters other than white space. */
interface Measure {
  length: number;
  linkLength: number;
  /** Prose counts for an element; links, short lines and side matter count against it. */
  score: number;
  /** The text that is not yet part of a block. */
  lineLength: number;
  /** It is or holds what a page is about: a `main`, or a top heading that is no link. */
  hasSubject: boolean;
}

type Measures = Map<Document | Element, Measure>;

const SHORT_LINE = 40;
/** With less prose than this in one place, the page is no article. */
const MIN_ARTICLE_SCORE = 300;
/** A few short lines beside an article cost a reader less than having the page out of order. */
const TOLERATED_COST = 200;
/** Or a long thread of comments would split the article that holds it. */
const MAX_SIDE_COST = 600;
const MAX_MENU_PROSE = 200;
const SIDE_NAME =
  /\b(comments?|disqus|related|recommend\w*|popular|trending|sidebar|promo|newsletter|subscribe|share|sharing|social|ads?|advert\w*|sponsored|cookies?|consent|modal|popup|footer|menu|nav|breadcrumbs?)\b/;
/** A footer within one of these is not the page's. It may be the source of a quotation, or a card's price. */
const HAS_OWN_FOOTER = /^(aside|blockquote|details|dialog|fieldset|figure|form|li|section|td|template)$/;
/** Parts of a paragraph, list or table make no sense alone. */
const CONTAINER = /^(article|body|center|div|form|main|section|td|\w+-.*)$/;

export function findRegions(root: Document): Regions {
  const measures: Measures = new Map();
  const page = measure(root, false, measures);
  const main = findMain(root, measures);
  const menus = findMenus(root, main, measures);
  const menuLength = menus.reduce((sum, menu) => sum + (measures.get(menu)?.length ?? 0), 0);
  // A table of contents may be all that a page has.
  return { main, menus: new Set(menuLength < page.length ? menus : []) };
}

function findMenus(root: Document, main: Document | Element, measures: Measures): Element[] {
  const around = new Set(lineage(main));
  const page = measures.get(root) as Measure;
  const found: { menu: Element; depth: number }[] = [];
  const search = (parent: Document | Element, depth: number): void => {
    for (const child of parent.children.filter(isTag)) {
      const size = measures.get(child);
      if (!size || isMain(child) || child.name === 'article') continue;
      if (child === main && child.name !== 'body') continue;
      if (!around.has(child) && isMenu(child, size, page)) found.push({ menu: child, depth });
      else search(child, depth + 1);
    }
  };
  search(root, 0);
  // A page has one footer, at its end. Earlier ones, and several side by side, are those of cards.
  const footers = found.filter(({ menu }) => menu.name === 'footer' || menu.attribs.role === 'contentinfo');
  const last = footers.pop();
  const pageFooter = footers.some(({ depth }) => depth === last?.depth) ? undefined : last?.menu;
  return found
    .map(({ menu }) => menu)
    .filter((menu) => menu.name !== 'footer' || menu.attribs.role === 'contentinfo' || menu === pageFooter);
}

function measure(parent: Document | Element, isInLink: boolean, measures: Measures): Measure {
  const total: Measure = { length: 0, linkLength: 0, score: 0, lineLength: 0, hasSubject: false };
  for (const child of parent.children) {
    if (isText(child)) {
      const { length } = child.data.replace(/\s+/g, '');
      total.length += length;
      total.lineLength += length;
      if (isInLink) total.linkLength += length;
      total.score += isInLink ? -length / 2 : length;
    } else if (isTag(child) && !isUnseen(child)) {
      const part = measure(child, isInLink || (child.name === 'a' && 'href' in child.attribs), measures);
      total.length += part.length;
      total.linkLength += part.linkLength;
      total.lineLength += part.lineLength;
      total.score += isSideMatter(child, part) ? -Math.min(part.length / 2, MAX_SIDE_COST) : part.score;
      total.hasSubject ||= part.hasSubject;
    }
  }
  if (isTag(parent) && BLOCKS.has(parent.name)) {
    // Cells and items are short by nature.
    if (!/^(td|th|li|dd|dt)$/.test(parent.name)) total.score -= Math.min(total.lineLength * 1.5, SHORT_LINE);
    total.lineLength = 0;
    total.hasSubject ||= isMain(parent) || (parent.name === 'h1' && total.length > total.linkLength);
  }
  measures.set(parent, total);
  return total;
}

function findMain(root: Document, measures: Measures): Document | Element {
  const lengthOf = (element: Element): number => measures.get(element)?.length ?? 0;
  const scoreOf = (element: Element): number => measures.get(element)?.score ?? 0;
  const parts = descendants(root).filter(lengthOf);
  const declared =
    parts.find(isMain) ?? parts.find((part) => part.name === 'article' && measures.get(part)?.hasSubject);
  const prose = findProse(root, measures);
  if (!prose) return declared ?? root;
  if (declared && [...lineage(declared)].includes(prose) && lengthOf(declared) > lengthOf(prose) / 2)
    return declared;
  const isWhole = (element: Element): boolean =>
    (isMain(element) || element.name === 'article') && scoreOf(element) >= scoreOf(prose) - TOLERATED_COST;
  return [...lineage(prose)].findLast(isWhole) ?? prose;
}

/** The container with the best score, and of equals the innermost. */
function findProse(root: Document, measures: Measures): Element | undefined {
  let best: Element | undefined;
  let bestScore = MIN_ARTICLE_SCORE;
  const search = (parent: Document | Element, outerWeight: number): void => {
    for (const child of parent.children.filter(isTag)) {
      const size = measures.get(child);
      if (!size) continue;
      const weight = isSideMatter(child, size) ? outerWeight / 3 : outerWeight;
      if (CONTAINER.test(child.name) && size.score * weight >= bestScore)
        [best, bestScore] = [child, size.score * weight];
      search(child, weight);
    }
  };
  search(root, 1);
  return best;
}

function isMain({ name, attribs }: Element): boolean {
  return name === 'main' || attribs.role === 'main';
}

function isSideMatter(element: Element, { hasSubject }: Measure): boolean {
  return (
    !hasSubject && (/^(aside|nav|footer|dialog)$/.test(element.name) || SIDE_NAME.test(namesOf(element)))
  );
}

function isMenu(element: Element, { length, linkLength, hasSubject }: Measure, page: Measure): boolean {
  const { name, attribs, parent } = element;
  const prose = length - linkLength;
  // One that is never closed holds all that follows it.
  if (hasSubject || prose > Math.max((page.length - page.linkLength) / 2, MAX_MENU_PROSE)) return false;
  if (attribs.role === 'contentinfo') return true;
  if (name === 'footer')
    return ![...lineage(parent as Element)].some(({ name }) => HAS_OWN_FOOTER.test(name));
  return (name === 'nav' || attribs.role === 'navigation') && prose < Math.max(linkLength, MAX_MENU_PROSE);
}
