// Parses a page into the tree that a reader is shown: no scripts, and shadow roots and srcdoc frames in place.
import { unescape } from 'node:querystring';
import { type ChildNode, Document, DomHandler, type Element, isTag, isText } from 'domhandler';
import { Parser } from 'htmlparser2';

/** The parser's work grows with the square of the depth, and each element costs about 400 bytes. */
const MAX_DEPTH = 1000;
const MAX_ELEMENTS = 200_000;

/** A browser shows what these hold only in its source view. Anything that is merely hidden may open at a click. */
export const UNSEEN = new Set(['script', 'style', 'title', 'iframe', 'noembed', 'noframes']);

export const BLOCKS = new Set(
  `address article aside blockquote body caption center dd details dialog dir div dl dt fieldset figcaption figure
  footer form h1 h2 h3 h4 h5 h6 header hgroup hr legend li listing main menu nav ol p plaintext pre search section
  summary table tbody td tfoot th thead tr ul xmp`.split(/\s+/),
);

export interface Tree {
  readonly root: Document;
  /** In the order of the source. */
  readonly elements: readonly Element[];
}

/** Throws past the limits. In XHTML, `<script/>` is closed. */
export function parseTree(html: string, isXhtml = false): Tree {
  const elements: Element[] = [];
  const root = parse(html, elements, 0, isXhtml);
  for (const element of elements) if (isShadowRoot(element)) fillSlots(element);
  return { root, elements };
}

function parse(html: string, elements: Element[], outerDepth: number, isXhtml = false): Document {
  class Handler extends DomHandler {
    override onopentag(name: string, attributes: Record<string, string>): void {
      super.onopentag(name, attributes);
      const depth = outerDepth + this.tagStack.length;
      if (depth > MAX_DEPTH || elements.push(this.tagStack.at(-1) as Element) > MAX_ELEMENTS)
        throw new RangeError('The page is too complex for a tree.');
    }

    // Without these, the text of a CDATA section would be in a node of its own kind.
    override oncdatastart(): void {}
    override oncdataend(): void {}

    override onclosetag(): void {
      const element = this.tagStack.at(-1) as Element;
      super.onclosetag();
      const srcdoc = element.name === 'iframe' ? inlineDocumentOf(element) : undefined;
      if (srcdoc === undefined) return;
      element.name = 'div';
      element.attribs.srcdoc = srcdoc;
      adopt(element, parse(srcdoc, elements, outerDepth + this.tagStack.length).children);
    }
  }
  const handler = new Handler();
  // In HTML, a browser shows what follows the first `>` of a CDATA section, so it cannot be dropped as a comment.
  new Parser(handler, { recognizeSelfClosing: isXhtml, recognizeCDATA: true }).end(html);
  return handler.root;
}

function inlineDocumentOf({ attribs: { srcdoc, src = '' } }: Element): string | undefined {
  const [, base64, data] = /^data:text\/[^,]*?(;base64)?,(.*)/is.exec(src) ?? [];
  return srcdoc ?? (data && (base64 ? Buffer.from(data, 'base64').toString() : unescape(data)));
}

function isShadowRoot({ name, attribs }: Element): boolean {
  return name === 'template' && ('shadowrootmode' in attribs || 'shadowroot' in attribs);
}

/** Moves the children of a shadow root's host into the slots that show them. */
function fillSlots(shadowRoot: Element): void {
  const host = shadowRoot.parent ?? new Document([]);
  const slotOf = (node: ChildNode): string => (isTag(node) ? (node.attribs.slot ?? '') : '');
  // The slots of a shadow root within this one belong to another host.
  const slotsIn = (parent: Element): Element[] =>
    descendants(parent).filter(
      (slot) => slot.name === 'slot' && [...lineage(slot)].find(isShadowRoot) === shadowRoot,
    );
  for (const slot of slotsIn(shadowRoot)) {
    const isAssigned = (node: ChildNode): boolean =>
      node !== shadowRoot && slotOf(node) === (slot.attribs.name ?? '');
    const assigned = host.children.filter(isAssigned);
    host.children = host.children.filter((node) => !isAssigned(node));
    // A slot's own content is its fallback, but may hold further slots.
    const isFilled = assigned.some((node) => isTag(node) || textOf(node).trim());
    if (isFilled) adopt(slot, [...assigned, ...slotsIn(slot)]);
  }
}

function adopt(parent: Element, children: ChildNode[]): void {
  parent.children = children;
  for (const child of children) child.parent = parent;
}

export function isUnseen(element: Element): boolean {
  return UNSEEN.has(element.name) || (element.name === 'template' && !isShadowRoot(element));
}

export function descendants(parent: Document | Element, found: Element[] = []): Element[] {
  for (const child of parent.children) {
    if (!isTag(child)) continue;
    found.push(child);
    if (!isUnseen(child)) descendants(child, found);
  }
  return found;
}

/** `element` and then those around it. */
export function* lineage(element: Document | Element | null): Generator<Element> {
  for (let node = element; node && isTag(node); node = node.parent as Element | null) yield node;
}

export function textOf(node: ChildNode): string {
  if (isText(node)) return node.data;
  return isTag(node) ? node.children.map(textOf).join('') : '';
}

/** Its class and id, as lower-case words with a space between them. */
export function namesOf({ attribs }: Element): string {
  return `${attribs.class ?? ''} ${attribs.id ?? ''}`
    .replace(/([a-z])([A-Z])/g, '$1 $2')
    .toLowerCase()
    .replace(/[^a-z]+/g, ' ');
}
