import { SaxesParser } from 'saxes';
import type { Unreadable } from './document.js';

const NAMESPACE = 'https://rslstandard.org/rsl';
const DEEPEST = 32;

/** An element of the RSL namespace. Names are in lower case. */
export interface Element {
  readonly name: string;
  readonly attributes: ReadonlyMap<string, string>;
  readonly children: Element[];
  text: string;
}

class Rejection extends Error {}

/** The `<rsl>` element. Elements of other namespaces are left out, with all that they hold. */
export function readXml(text: string): Element | Unreadable {
  const parser = new SaxesParser({ xmlns: true });
  const top: Element = { name: '', attributes: new Map(), children: [], text: '' };
  const open: (Element | undefined)[] = [top];
  const addText = (more: string): void => {
    const element = open.at(-1);
    if (element) element.text += more;
  };

  parser.on('doctype', () => {
    throw new Rejection('has a DOCTYPE, which an RSL document may not have');
  });
  parser.on('opentag', ({ uri, local, attributes }) => {
    if (open.length > DEEPEST) throw new Rejection(`nests elements more than ${DEEPEST} deep`);
    const parent = open.at(-1);
    if (!parent || uri !== NAMESPACE) return void open.push(undefined);
    const own = new Map<string, string>();
    for (const attribute of Object.values(attributes)) {
      if (attribute.uri === '' || attribute.uri === NAMESPACE) {
        own.set(attribute.local.toLowerCase(), attribute.value.trim());
      }
    }
    const element: Element = { name: local.toLowerCase(), attributes: own, children: [], text: '' };
    parent.children.push(element);
    open.push(element);
  });
  parser.on('closetag', () => open.pop());
  parser.on('text', addText);
  parser.on('cdata', addText);

  // Templates often leave a blank line before the XML declaration.
  const trimmed = text.trimStart();
  try {
    parser.write(trimmed).close();
  } catch (error) {
    if (error instanceof Rejection) return { unreadable: error.message };
    const skipped = text.slice(0, text.length - trimmed.length).split('\n').length - 1;
    return { unreadable: `is not well-formed XML (line ${parser.line + skipped})` };
  }
  const [root] = top.children;
  return root?.name === 'rsl' ? root : { unreadable: `has no <rsl> root in the namespace ${NAMESPACE}` };
}

/** The elements of this name below `parent`, looking through any invented wrapper but not into `boundary`. */
export function find(parent: Element, name: string, boundary?: string, found: Element[] = []): Element[] {
  for (const child of parent.children) {
    if (child.name === name) found.push(child);
    else if (child.name !== boundary) find(child, name, boundary, found);
  }
  return found;
}

export function textOf({ text, children }: Element): string {
  return (children.length === 0 ? text : [text, ...children.map(textOf)].join(' ')).trim();
}
