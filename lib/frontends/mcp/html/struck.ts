// Finds what a page strikes out, since a former price that is not marked reads as the current one.
import { compile } from 'css-select';
import { parse, type Selector, SelectorType } from 'css-what';
import type { AnyNode, Element } from 'domhandler';
import { namesOf, textOf } from './tree.js';

interface Decoration {
  readonly isStruck: boolean;
  /** The higher wins, and of equals the later. */
  readonly priority: number;
}

interface Rule extends Decoration {
  readonly matches: (element: Element) => boolean;
}

const PRIORITY = { type: 1, class: 1e2, id: 1e4, inline: 1e6, important: 1e7 };
const DECLARATION = /(?<![\w-])text-decoration(?:-line)?\s*:([^;]*)/gi;
/** A selector or a declaration, and the sign that ends it. Such a sign in a string or an escape ends nothing. */
const STATEMENT = /((?:[^{};"'\\]+|"[^"\n]*"|'[^'\n]*'|\\.|[^{};])*)([{};]|$)/g;
/** For the style sheets that are not read. */
const STRUCK_NAME = /\b(line through|strike ?(through|out)|text strike|(old|was) price|price (old|was))\b/;

export function findStruck(elements: readonly Element[], linkedSheets: readonly string[]): Set<Element> {
  const embedded = elements.filter(({ name, attribs }) => name === 'style' && attribs.media !== 'print');
  const rules = [...linkedSheets, ...embedded.map(textOf)].flatMap(rulesOf);
  const striking = rules.filter(({ isStruck }) => isStruck);
  return new Set(
    elements.filter((element) => {
      if (/^(s|del|strike)$/.test(element.name)) return true;
      const inline = decorationOf(element.attribs.style ?? '', PRIORITY.inline);
      if (!striking.some(({ matches }) => matches(element)))
        return inline?.isStruck ?? STRUCK_NAME.test(namesOf(element));
      const applying = [...rules.filter(({ matches }) => matches(element)), ...(inline ? [inline] : [])];
      return applying.reduce((best, next) => (next.priority >= best.priority ? next : best)).isStruck;
    }),
  );
}

/** The rules that set `text-decoration`. Conditions such as `@media` are taken as met. */
function rulesOf(css: string): Rule[] {
  const rules: Rule[] = [];
  /** The selectors of each block that is open. */
  const open: string[] = [];
  for (const [, text = '', end] of css.replace(/\/\*[^]*?(\*\/|$)|<!--|-->/g, '').matchAll(STATEMENT)) {
    const selectors = open.at(-1) ?? '';
    const decoration = end === '{' ? undefined : decorationOf(text, 0);
    if (decoration) rules.push(...compileRules(selectors, decoration));
    if (end === '{') open.push(nested(text.trim(), selectors));
    if (end === '}') open.pop();
  }
  return rules;
}

/** Resolves the selectors of a block against those of the block around it. */
function nested(prelude: string, outer: string): string {
  if (prelude.startsWith('@')) return outer;
  if (!outer) return prelude;
  const explicit = prelude.includes('&') ? prelude : `& ${prelude.replaceAll(',', ',& ')}`;
  return explicit.replaceAll('&', () => `:is(${outer})`);
}

function compileRules(selectors: string, { isStruck, priority }: Decoration): Rule[] {
  return unlessInvalid(() => parse(selectors)).flatMap((selector) =>
    unlessInvalid(() => [
      {
        isStruck,
        priority: priority + specificityOf(selector),
        matches: compile<AnyNode, Element>([selector], { relativeSelector: false }),
      },
    ]),
  );
}

function decorationOf(declarations: string, priority: number): Decoration | undefined {
  const value = [...declarations.matchAll(DECLARATION)].at(-1)?.[1]?.toLowerCase();
  if (value === undefined) return undefined;
  return {
    isStruck: value.includes('line-through'),
    priority: priority + (value.includes('important') ? PRIORITY.important : 0),
  };
}

function specificityOf(selector: Selector[]): number {
  return selector.reduce((sum, token) => {
    if (token.type === SelectorType.Tag) return sum + PRIORITY.type;
    if (token.type === SelectorType.Attribute && token.name === 'id') return sum + PRIORITY.id;
    return 'name' in token ? sum + PRIORITY.class : sum;
  }, 0);
}

/** A browser, too, skips a selector that it does not know. */
function unlessInvalid<Item>(read: () => Item[]): Item[] {
  try {
    return read();
  } catch {
    return [];
  }
}
