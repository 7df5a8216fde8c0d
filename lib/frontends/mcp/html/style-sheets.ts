// Each style sheet costs a turn at its site, so they are wanted only where they may strike out a price.
import { type Document, type Element, isTag, isText } from 'domhandler';
import { importsOf } from './css-imports.js';
import { isUnseen, textOf, type Tree } from './tree.js';

const MAX_PRICE_LENGTH = 24;
const PRICE =
  /\p{Sc}\s?\d[\d.,]*|\d\s?\p{Sc}|\d[.,]\d\d(?![.,]?\d)|\b(CHF|EUR|GBP|USD|kr)\b|\d\s?(zł|円|元)/gu;

/** The URLs of those that a page links to or imports, if it may show a former price. */
export function findStyleSheets({ root, elements }: Tree, base: string): string[] {
  if (!mayShowFormerPrice(root)) return [];
  return elements.flatMap((element) => {
    const { rel = '', href, media, onload } = element.attribs;
    // A sheet for print that has `onload` makes itself one for the screen, so as not to delay the page.
    if (media === 'print' && !onload) return [];
    if (element.name === 'style') return importsOf(textOf(element), base);
    const isSheet = element.name === 'link' && /\bstylesheet\b/i.test(rel) && !/\balternate\b/i.test(rel);
    return (isSheet && href && URL.parse(href, base)?.href) || [];
  });
}

/** It has two prices, and markup sets at least one apart from the prose. A sign and its number may be two nodes. */
function mayShowFormerPrice(root: Document): boolean {
  const countIn = (texts: string[]): number => texts.join(' ').match(PRICE)?.length ?? 0;
  const texts = textsOf(root).filter(Boolean);
  return countIn(texts.filter(({ length }) => length <= MAX_PRICE_LENGTH)) > 0 && countIn(texts) > 1;
}

function textsOf({ children }: Document | Element, found: string[] = []): string[] {
  for (const child of children) {
    if (isText(child)) found.push(child.data.trim());
    else if (isTag(child) && !isUnseen(child)) textsOf(child, found);
  }
  return found;
}
