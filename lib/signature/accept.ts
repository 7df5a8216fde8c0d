import {
  type InnerList,
  isInnerList,
  isValidKeyStr,
  parseDictionary,
  serializeItem,
  serializeString,
} from 'structured-headers';
import { REQUEST_TAG } from './base.js';
import { identifierOf, type Message, SIGNATURE_AGENT, type Style, valueOf } from './request.js';

/** What a site asked for. */
export interface Wish {
  readonly style: Style;
  /** A nonce of the site's choosing, serialised. It is good for one request. */
  readonly nonce: string | undefined;
}

/** What is remembered of a site is bounded by this. */
const LONGEST_FIELD = 2048;

/**
 * Reads `Accept-Signature` (RFC 9421 §5.1) for the first request that we can meet and did not. `sent` is the
 * message with our own fields, and `usual` is the style that the settings give, all of which stays covered.
 */
export function unmetWish(field: string, sent: Message, keyId: string, usual: Style): Wish | undefined {
  if (field.length > LONGEST_FIELD) return undefined;
  const [[, given] = []] = signaturesIn(valueOf('signature-input', sent) ?? '');
  const covered = given?.[0].map((item) => serializeItem(item)) ?? [];
  for (const [label, asked] of signaturesIn(field)) {
    const wish = canMeetParameters(asked, keyId) ? wishOf(label, asked, sent, usual) : undefined;
    if (!wish) continue;
    const isCovered = asked[0].every(([name]) => covered.includes(identifierOf(name as string, wish.style)));
    const hasNonce = wish.nonce === undefined || asked[1].get('nonce') === given?.[1].get('nonce');
    if (!isCovered || !hasNonce) return wish;
  }
  return undefined;
}

function signaturesIn(field: string): [label: string, InnerList][] {
  try {
    return [...parseDictionary(field)].flatMap(([label, member]) =>
      isInnerList(member) ? [[label, member] as [string, InnerList]] : [],
    );
  } catch {
    return [];
  }
}

/** The tag is never the site's to choose: under another tag, a signature would mean something else. */
function canMeetParameters([, parameters]: InnerList, keyId: string): boolean {
  const fixed = new Map([
    ['keyid', keyId],
    ['alg', 'ed25519'],
    ['tag', REQUEST_TAG],
  ]);
  return [...parameters].every(([name, value]) => {
    if (name === 'created' || name === 'expires') return true;
    if (name === 'nonce') return value === true || typeof value === 'string';
    return fixed.has(name) && (value === true || value === fixed.get(name));
  });
}

function wishOf(
  label: string,
  [items, parameters]: InnerList,
  sent: Message,
  usual: Style,
): Wish | undefined {
  const names: string[] = [];
  let member = usual.member && label;
  for (const [name, modifiers] of items) {
    if (typeof name !== 'string' || names.includes(name)) return undefined;
    if (name === 'signature' || name === 'signature-input' || valueOf(name, sent) === undefined) {
      return undefined;
    }
    const key: unknown = name === SIGNATURE_AGENT ? modifiers.get('key') : undefined;
    if (modifiers.size !== (key === undefined ? 0 : 1)) return undefined;
    if (key !== undefined && (typeof key !== 'string' || !isValidKeyStr(key))) return undefined;
    if (name === SIGNATURE_AGENT) member = key;
    names.push(name);
  }
  const nonce: unknown = parameters.get('nonce');
  return {
    style: { label, member, covered: [...new Set([...names, ...usual.covered])] },
    nonce: typeof nonce === 'string' ? serializeString(nonce) : undefined,
  };
}
