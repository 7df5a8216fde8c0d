import type { Target } from '../terms/path/target.js';
import { type Component, DIRECTORY_PATH, REQUEST_TAG } from './base.js';
import { SIGNATURE_SECONDS } from './lifetimes.js';
import { signComponents } from './sign.js';
import type { SigningKey } from './signing-key.js';

export interface Message {
  readonly method: string;
  readonly target: Target;
  /** Flat: name, value, name, value; names in any case. */
  readonly headers: readonly string[];
}

/** The shape of the signatures that one site gets. */
export interface Style {
  readonly label: string;
  /** The key of our member of `Signature-Agent` in the dictionary form; absent in the string form. */
  readonly member: string | undefined;
  /** Names of the components to cover, in order. A field that a request lacks is left out. */
  readonly covered: readonly string[];
}

export interface Signatory {
  readonly key: SigningKey;
  /** The origin that serves the key directory. */
  readonly agentUrl: string;
  readonly userAgent: string;
}

export const SIGNATURE_AGENT = 'signature-agent';
const LABEL = 'sig1';

export function styleOf(form: 'string' | 'dictionary', extras: readonly string[]): Style {
  const derived = new Set(['authority', ...extras].map((name) => `@${name}`));
  return {
    label: LABEL,
    member: form === 'dictionary' ? LABEL : undefined,
    covered: [...derived, SIGNATURE_AGENT, 'content-telemetry-id'],
  };
}

export function identifierOf(name: string, { member }: Pick<Style, 'member'>): string {
  return name === SIGNATURE_AGENT && member !== undefined ? `"${name}";key="${member}"` : `"${name}"`;
}

/** A component's value (RFC 9421 §2.1, §2.2), or `undefined` if the request has no such component. */
export function valueOf(name: string, { method, target, headers }: Message): string | undefined {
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
    default:
      return fieldValue(name, headers);
  }
}

function fieldValue(name: string, headers: readonly string[]): string | undefined {
  let joined: string | undefined;
  for (let at = 0; at < headers.length; at += 2) {
    if (headers[at]?.length !== name.length || headers[at]?.toLowerCase() !== name) continue;
    const value = (headers[at + 1] ?? '').trim();
    joined = joined === undefined ? value : `${joined}, ${value}`;
  }
  return joined;
}

/** `User-Agent` and the three signature fields, flat. `nonce` is serialised, with its quotes. */
export function signRequest(
  message: Message,
  { key, agentUrl, userAgent }: Signatory,
  style: Style,
  created: number,
  nonce: string,
): string[] {
  const { label, member, covered } = style;
  // A verifier appends the well-known path to a string, and fetches a dictionary's member as it is.
  const agent = member === undefined ? `"${agentUrl}"` : `"${agentUrl}${DIRECTORY_PATH}"`;
  const components: Component[] = [];
  for (const name of covered) {
    const value =
      name === SIGNATURE_AGENT ? agent : name === 'user-agent' ? userAgent : valueOf(name, message);
    if (value !== undefined) components.push([identifierOf(name, style), value]);
  }
  const { input, signature } = signComponents(
    key,
    components,
    `;created=${created};expires=${created + SIGNATURE_SECONDS};keyid="${key.id}";alg="ed25519";nonce=${nonce};tag="${REQUEST_TAG}"`,
  );
  // prettier-ignore
  return [
    'User-Agent', userAgent,
    'Signature-Agent', member === undefined ? agent : `${member}=${agent}`,
    'Signature-Input', `${label}=${input}`,
    'Signature', `${label}=${signature}`,
  ];
}
