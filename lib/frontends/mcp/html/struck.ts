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
  const blocks = css.replace(/\/\*[^]*?(\*\/|$)|<!--|-->/g, '').split('}');
  return blocks.flatMap((block) => {
    const [declarations = '', prelude = ''] = block.split('{').reverse();
    const decoration = decorationOf(declarations, 0);
    if (!decoration) return [];
    return unlessInvalid(() => parse(prelude.slice(prelude.lastIndexOf(';') + 1))).flatMap((selector) =>
      unlessInvalid(() => [
        {
          isStruck: decoration.isStruck,
          priority: decoration.priority + specificityOf(selector),
          matches: compile<AnyNode, Element>([selector], { relativeSelector: false }),
        },
      ]),
    );
  });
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
