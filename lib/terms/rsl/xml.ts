import { type SaxesAttributeNS, SaxesParser } from 'saxes';
import type { Unreadable } from './document.js';

const NAMESPACE = 'https://rslstandard.org/rsl';
const SLICE = 32 * 1024;
const DEEPEST = 32;
const MOST_PARTS = 32_000;
const NO_ATTRIBUTES = new Map<string, string>();

/** An element of the RSL namespace. Names are in lower case. */
export interface Element {
  readonly name: string;
  readonly attributes: ReadonlyMap<string, string>;
  readonly children: Element[];
  text: string;
}

class Rejection extends Error {}

/**
 * Hands over each `<content>` element as it ends, so that no tree is kept, and gives the `<rsl>` element.
 * Elements of other namespaces are left out, with all that they hold. Yields after each slice of the text.
 */
export function* readXml(
  text: string,
  onContent: (content: Element) => void,
): Generator<void, Element | Unreadable> {
  const parser = new SaxesParser({ xmlns: true });
  const top: Element = { name: '', attributes: new Map(), children: [], text: '' };
  const open: (Element | undefined)[] = [top];
  const addText = (more: string): void => {
    const element = open.at(-1);
    if (element) element.text += more;
  };

  let parts = 0;
  const countPart = (): void => {
    if (++parts > MOST_PARTS) throw new Rejection('has more than 32,000 elements and attributes');
  };

  parser.on('attribute', countPart);
  parser.on('doctype', () => {
    throw new Rejection('has a DOCTYPE, which an RSL document may not have');
  });
  parser.on('opentag', ({ uri, local, attributes }) => {
    countPart();
    if (open.length > DEEPEST) throw new Rejection(`nests elements more than ${DEEPEST} deep`);
    const parent = open.at(-1);
    if (!parent || uri !== NAMESPACE) return void open.push(undefined);
    const element: Element = {
      name: local.toLowerCase(),
      attributes: ownAttributes(attributes),
      children: [],
      text: '',
    };
    if (element.name !== 'content' || parent === top) parent.children.push(element);
    open.push(element);
  });
  parser.on('closetag', () => {
    const element = open.pop();
    if (element?.name === 'content') onContent(element);
  });
  parser.on('text', addText);
  parser.on('cdata', addText);

  // Templates often leave a blank line before the XML declaration.
  const trimmed = text.trimStart();
  try {
    for (let at = 0; at < trimmed.length; at += SLICE) {
      if (at > 0) yield;
      parser.write(trimmed.slice(at, at + SLICE));
    }
    parser.close();
  } catch (error) {
    if (error instanceof Rejection) return { unreadable: error.message };
    const skipped = text.slice(0, text.length - trimmed.length).split('\n').length - 1;
    return { unreadable: `is not well-formed XML (line ${parser.line + skipped})` };
  }
  const [root] = top.children;
  return root?.name === 'rsl' ? root : { unreadable: `has no <rsl> root in the namespace ${NAMESPACE}` };
}

function ownAttributes(attributes: Record<string, SaxesAttributeNS>): ReadonlyMap<string, string> {
  let own: Map<string, string> | undefined;
  for (const name in attributes) {
    const { uri, local, value } = attributes[name] as SaxesAttributeNS;
    if (uri === '' || uri === NAMESPACE) (own ??= new Map()).set(local.toLowerCase(), value.trim());
  }
  return own ?? NO_ATTRIBUTES;
}

/** The outermost elements with these names below `parent`, looking through any invented wrapper. */
export function find(parent: Element, names: readonly string[], found: Element[] = []): Element[] {
  for (const child of parent.children) {
    if (names.includes(child.name)) found.push(child);
    else find(child, names, found);
  }
  return found;
}

export function textOf({ text, children }: Element): string {
  return (children.length === 0 ? text : [text, ...children.map(textOf)].join(' ')).trim();
}
