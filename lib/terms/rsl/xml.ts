import { type SaxesAttributeNS, SaxesParser, type SaxesTagNS } from 'saxes';
import type { NoteListener } from '../notes.js';
import type { UnreadableLicence } from './document.js';

const NAMESPACE = 'https://rslstandard.org/rsl';
const NAMESPACE_AS_TYPED = /^https?:\/\/(?:www\.)?rslstandard\.org\/rsl\/?$/i;
const SLICE = 32 * 1024;
const DEEPEST = 32;
const MAX_PARTS = 32_000;
const NO_ATTRIBUTES = new Map<string, string>();
const RESPELLED = new Map([
  ['licence', 'license'],
  ['permit', 'permits'],
  ['prohibit', 'prohibits'],
]);

/** Those of RSL 1.0, whether or not they bear on a decision. */
const ELEMENTS =
  'rsl content license permits prohibits payment standard custom amount accepts reporting legal alternate schema copyright terms'.split(
    ' ',
  );

/** The prefix that is given to a feed's own elements, which are looked through for those of RSL. */
const FEED = 'feed:';
const FEED_ROOTS = ['rss', 'feed', 'rdf'];
const FEED_ITEMS = [`${FEED}item`, `${FEED}entry`];

/** An element of the RSL namespace, or of the feed around it. Names are in lower case. */
export interface XmlElement {
  readonly name: string;
  /** Where its start tag ends, counted from 1. */
  readonly line: number;
  readonly attributes: ReadonlyMap<string, string>;
  readonly children: XmlElement[];
  text: string;
  /** For a `<license>`: all of it, exactly as it is written. */
  markup?: string;
}

class XmlRejection extends Error {}

/**
 * Hands over each `<content>` element as it ends, so that no tree is kept, and gives the root element.
 * In an RSS or Atom feed it waits for the end of its item, whose link is handed over with it.
 * Elements of other namespaces are left out, with all that they hold. Yields after each slice of the text.
 */
export function* readXml(
  text: string,
  onContent: (content: XmlElement, itemLink?: string) => void,
  note?: NoteListener,
): Generator<void, XmlElement | UnreadableLicence> {
  // Templates often leave a blank line before the XML declaration.
  const trimmed = text.trimStart();
  const skippedLines = text.slice(0, text.length - trimmed.length).split('\n').length - 1;
  if (trimmed.length < text.length && trimmed.startsWith('<?xml')) note?.(1, 'space-before-xml');
  const parser = new SaxesParser({ xmlns: true });
  const top: XmlElement = { name: '', line: 0, attributes: new Map(), children: [], text: '' };
  const open: (XmlElement | undefined)[] = [top];
  const licenceStarts: number[] = [];
  const addText = (more: string): void => {
    const element = open.at(-1);
    if (element) element.text += more;
  };

  let parts = 0;
  const countPart = (): void => {
    if (++parts > MAX_PARTS) throw new XmlRejection('has more than 32,000 elements and attributes');
  };

  parser.on('attribute', countPart);
  parser.on('doctype', () => {
    throw new XmlRejection('has a DOCTYPE, which an RSL document may not have');
  });
  parser.on('opentag', (tag) => {
    const { uri, local, attributes } = tag;
    countPart();
    if (open.length > DEEPEST) throw new XmlRejection(`nests elements more than ${DEEPEST} deep`);
    const parent = open.at(-1);
    const name = parent && nameOf(uri, local.toLowerCase(), parent);
    const line = parser.line + skippedLines;
    if (note && parent) noteElement(tag, name, parent, line, note);
    if (!name) return void open.push(undefined);
    const element: XmlElement = { name, line, attributes: ownAttributes(attributes), children: [], text: '' };
    const isKept = parent.name.startsWith(FEED) ? FEED_ITEMS.includes(parent.name) : name !== 'content';
    if (isKept || parent === top) parent.children.push(element);
    // A tag holds no `<` but its first.
    if (name === 'license') licenceStarts.push(trimmed.lastIndexOf('<', parser.position - 1));
    open.push(element);
  });
  parser.on('closetag', () => {
    const element = open.pop();
    if (!element) return;
    const { name, children } = element;
    if (name === 'license') element.markup = trimmed.slice(licenceStarts.pop(), parser.position);
    else if (name === 'content' && !FEED_ITEMS.includes(open.at(-1)?.name ?? '')) onContent(element);
    else if (FEED_ITEMS.includes(name)) {
      const link = linkOf(element);
      for (const child of children) if (child.name === 'content') onContent(child, link);
    }
  });
  parser.on('text', addText);
  parser.on('cdata', addText);

  try {
    for (let at = 0; at < trimmed.length; at += SLICE) {
      if (at > 0) yield;
      parser.write(trimmed.slice(at, at + SLICE));
    }
    parser.close();
  } catch (error) {
    if (error instanceof XmlRejection) return { unreadable: error.message };
    return { unreadable: `is not well-formed XML (line ${parser.line + skippedLines})` };
  }
  const [root] = top.children;
  return root?.name === 'rsl' || root?.name.startsWith(FEED)
    ? root
    : { unreadable: `has no <rsl> root in the namespace ${NAMESPACE}` };
}

/** `undefined` for an element that is to be left out. */
function nameOf(uri: string, local: string, parent: XmlElement): string | undefined {
  const isRoot = parent.name === '';
  const isInFeed = parent.name.startsWith(FEED);
  // Within <rsl:content>, publishers forget the prefix.
  const isOwn = uri === NAMESPACE || (uri === '' ? !isRoot && !isInFeed : NAMESPACE_AS_TYPED.test(uri));
  if (isOwn) return RESPELLED.get(local) ?? local;
  return isInFeed || (isRoot && FEED_ROOTS.includes(local)) ? FEED + local : undefined;
}

/** `name` is what the tag was read as. */
function noteElement(
  tag: SaxesTagNS,
  name: string | undefined,
  parent: XmlElement,
  line: number,
  note: NoteListener,
): void {
  if (!name) return note(line, 'element-foreign', tag.name);
  if (name.startsWith(FEED)) return parent.name === '' ? note(line, 'feed') : undefined;
  if (tag.uri === '') note(line, 'namespace-missing', tag.name);
  else if (
    tag.uri !== NAMESPACE &&
    (parent.name === '' || parent.name.startsWith(FEED) || tag.prefix in tag.ns)
  )
    note(line, 'namespace-loose', tag.uri, NAMESPACE);
  if (!ELEMENTS.includes(name)) note(line, 'element-unknown', tag.name);
  else if (name !== tag.local) note(line, 'respelled', tag.local, name);
  for (const { uri, local } of Object.values(tag.attributes))
    if (uri === '' && local !== local.toLowerCase()) note(line, 'respelled', local, local.toLowerCase());
}

/** The page that an item of a feed stands for. RSS has it as text, and Atom as an attribute. */
function linkOf({ children }: XmlElement): string | undefined {
  const link = children.find(
    ({ name, attributes }) =>
      name === `${FEED}link` && (attributes.get('rel') ?? 'alternate') === 'alternate',
  );
  return link && (link.attributes.get('href') ?? textOf(link));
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
export function find(parent: XmlElement, names: readonly string[], found: XmlElement[] = []): XmlElement[] {
  for (const child of parent.children) {
    if (names.includes(child.name)) found.push(child);
    else find(child, names, found);
  }
  return found;
}

export function textOf({ text, children }: XmlElement): string {
  return (children.length === 0 ? text : [text, ...children.map(textOf)].join(' ')).trim();
}
