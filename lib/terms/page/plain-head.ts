// Templates write the + of application/rsl+xml as &#43;, hence the ampersand.
const END_OR_LICENCE = /<\/head>|<body[\s>]|rsl[+&]/i;
const END_OR_ANY_TERMS = /<\/head>|<body[\s>]|rsl[+&]|noai|tdm-reservation/i;

/** Between these, what looks like a tag is only text. */
const ENCLOSURES = [
  ['<!--', '-->'],
  ...['script', 'style', 'title', 'template', 'noscript', 'noframes'].map((name) => [
    `<${name}`,
    `</${name}>`,
  ]),
] as const;

/**
 * Whether the first bytes of a page hold its whole head, with no sign of terms in it. Most do,
 * and this search spares them the parser. In any doubt it says no.
 */
export function hasPlainHead(bytes: Buffer, readsMeta: boolean): boolean {
  const text = bytes.toString('latin1');
  const at = text.search(readsMeta ? END_OR_ANY_TERMS : END_OR_LICENCE);
  if (text[at] !== '<') return false;
  const head = text.slice(0, at).toLowerCase();
  if (!head.trimEnd().endsWith('>') || endsInQuotes(head, '"') || endsInQuotes(head, "'")) return false;
  return ENCLOSURES.every(([opening = '', closing = '']) => {
    const openedAt = head.includes(opening) ? head.lastIndexOf(opening) : -1;
    return openedAt < 0 || head.includes(closing, openedAt);
  });
}

/** An attribute's value may hold markup. If one is still open, the last quote mark follows an equals sign. */
function endsInQuotes(head: string, quote: string): boolean {
  return head.includes(quote) && head.slice(0, head.lastIndexOf(quote)).trimEnd().endsWith('=');
}
