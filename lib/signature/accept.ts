import {
  type InnerList,
  isInnerList,
  isValidKeyStr,
  parseDictionary,
  serializeItem,
  serializeString,
} from 'structured-headers';
import { REQUEST_TAG } from './base.js';
import {
  identifierOf,
  type RequestToSign,
  SIGNATURE_AGENT,
  type SignatureLayout,
  valueOf,
} from './request.js';

/** What a site asked for. */
export interface RequestedSignature {
  readonly layout: SignatureLayout;
  /** A nonce of the site's choosing, serialised. It is good for one request. */
  readonly nonce: string | undefined;
}

/** What is remembered of a site is bounded by this. */
const MAX_ACCEPT_SIGNATURE_LENGTH = 2048;

/**
 * Reads `Accept-Signature` (RFC 9421 §5.1) for the first request that we can meet and did not. `sent` is the
 * message with our own fields, and `configured` is the layout that the settings give, all of which stays covered.
 */
export function unmetSignatureRequest(
  field: string,
  sent: RequestToSign,
  keyId: string,
  configured: SignatureLayout,
): RequestedSignature | undefined {
  if (field.length > MAX_ACCEPT_SIGNATURE_LENGTH) return undefined;
  const [[, given] = []] = signaturesIn(valueOf('signature-input', sent) ?? '');
  const covered = given?.[0].map((item) => serializeItem(item)) ?? [];
  for (const [label, asked] of signaturesIn(field)) {
    const requested = canMeetParameters(asked, keyId)
      ? readSignatureRequest(label, asked, sent, configured)
      : undefined;
    if (!requested) continue;
    const isCovered = asked[0].every(([name]) =>
      covered.includes(identifierOf(name as string, requested.layout)),
    );
    const hasNonce = requested.nonce === undefined || asked[1].get('nonce') === given?.[1].get('nonce');
    if (!isCovered || !hasNonce) return requested;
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

function readSignatureRequest(
  label: string,
  [items, parameters]: InnerList,
  sent: RequestToSign,
  configured: SignatureLayout,
): RequestedSignature | undefined {
  const names: string[] = [];
  let member = configured.member && label;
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
    layout: { label, member, covered: [...new Set([...names, ...configured.covered])] },
    nonce: typeof nonce === 'string' ? serializeString(nonce) : undefined,
  };
}
