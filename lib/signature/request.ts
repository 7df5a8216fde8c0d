import { HeaderList } from '../http/headers.js';
import { isPaymentHeader } from '../http/message.js';
import type { Target } from '../http/target.js';
import { type Component, DIRECTORY_PATH, REQUEST_TAG, signComponents } from './base.js';
import { signBaseFast, type SigningKey } from './key.js';
import { SIGNATURE_SECONDS } from './lifetimes.js';

export interface RequestToSign {
  readonly method: string;
  readonly target: Target;
  readonly headers: HeaderList;
}

/** The shape of the signatures that one site gets. */
export interface SignatureLayout {
  readonly label: string;
  /** The key of our member of `Signature-Agent` in the dictionary form; absent in the string form. */
  readonly member: string | undefined;
  /** Names of the components to cover, in order. A field that a request lacks is left out. */
  readonly covered: readonly string[];
}

export interface SigningIdentity {
  readonly key: SigningKey;
  /** The URL under which the well-known path has the key directory. */
  readonly agentUrl: string;
  readonly userAgent: string;
}

export const SIGNATURE_AGENT = 'signature-agent';
const LABEL = 'sig1';

export function layoutOf(form: 'string' | 'dictionary', extras: readonly string[]): SignatureLayout {
  const derived = new Set(['authority', ...extras].map((name) => `@${name}`));
  return {
    label: LABEL,
    member: form === 'dictionary' ? LABEL : undefined,
    covered: [...derived, SIGNATURE_AGENT, 'content-telemetry-id', 'crawler-exact-price'],
  };
}

export function identifierOf(name: string, { member }: Pick<SignatureLayout, 'member'>): string {
  return name === SIGNATURE_AGENT && member !== undefined ? `"${name}";key="${member}"` : `"${name}"`;
}

/** A component's value (RFC 9421 §2.1, §2.2), or `undefined` if the request has no such component to sign. */
export function valueOf(name: string, { method, target, headers }: RequestToSign): string | undefined {
  switch (name) {
    case '@authority':
    case 'host':
      return target.origin.authority;
    case '@method':
      return method;
    case '@scheme':
      return target.origin.secure ? 'https' : 'http';
    case '@target-uri':
      return target.href;
    case '@request-target':
      return target.path;
    case '@path':
      return target.path.split('?', 1)[0];
    case '@query':
      return target.path.includes('?') ? target.path.slice(target.path.indexOf('?')) : '?';
    default: {
      const value = headers.get(name)?.trim();
      // Under the bot's signature, an agent's own payment would pass for the operator's.
      return value !== undefined && isPaymentHeader(name, value) ? undefined : value;
    }
  }
}

/** `User-Agent` and the three signature fields. `nonce` is serialised, with its quotes. */
export function signRequest(
  message: RequestToSign,
  { key, agentUrl, userAgent }: SigningIdentity,
  layout: SignatureLayout,
  created: number,
  nonce: string,
): HeaderList {
  const { label, member, covered } = layout;
  // A verifier appends the well-known path to a string, and fetches a dictionary's member as it is.
  const agent = member === undefined ? `"${agentUrl}"` : `"${agentUrl}${DIRECTORY_PATH}"`;
  const components: Component[] = [];
  for (const name of covered) {
    const value =
      name === SIGNATURE_AGENT ? agent : name === 'user-agent' ? userAgent : valueOf(name, message);
    if (value !== undefined) components.push([identifierOf(name, layout), value]);
  }
  const { input, signature } = signComponents(
    key,
    components,
    `;created=${created};expires=${created + SIGNATURE_SECONDS};keyid="${key.id}";alg="ed25519";nonce=${nonce};tag="${REQUEST_TAG}"`,
    signBaseFast,
  );
  // prettier-ignore
  return new HeaderList([
    'User-Agent', userAgent,
    'Signature-Agent', member === undefined ? agent : `${member}=${agent}`,
    'Signature-Input', `${label}=${input}`,
    'Signature', `${label}=${signature}`,
  ]);
}
