// RFC 9309 §2.2.2: a rule and a URL are compared in one percent-spelling.

const UNRESERVED = /[\w.~-]/;
// An escape; or what a URI may not hold raw, with the two characters that patterns give a meaning.
const RESPELLED = /%[\da-f]{2}|%|[^\w.~:/?#[\]@!&'()+,;=%-]+/gi;
const UNSAFE = /[^\x21-\x7e]+/g;

function percentEncode(text: string, encoding: BufferEncoding): string {
  return Buffer.from(text, encoding).toString('hex').toUpperCase().replace(/../g, '%$&');
}

/** Encodes only what cannot stand in a request line: spaces, controls and all beyond ASCII. */
export function encodeUnsafe(text: string, encoding: 'utf8' | 'latin1' = 'utf8'): string {
  return text.replace(UNSAFE, (run) => percentEncode(run, encoding));
}

/**
 * Decodes unreserved characters, writes other escapes in upper case, and encodes the rest,
 * `*` and `$` among them. A pattern's text is UTF-8; a request's path holds one byte a character.
 */
export function spell(text: string, encoding: 'utf8' | 'latin1'): string {
  return text.replace(RESPELLED, (found) => {
    if (found.length !== 3 || !found.startsWith('%')) return percentEncode(found, encoding);
    const character = String.fromCharCode(parseInt(found.slice(1), 16));
    return UNRESERVED.test(character) ? character : found.toUpperCase();
  });
}
