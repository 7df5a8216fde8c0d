import { parseDictionary } from 'structured-headers';
import { type Component, contentDigest, inputOf, signatureBase, signComponents } from './base.js';
import { type PublicJwk, type SigningKey, verifyBytes } from './key.js';

/** Calls have a tag of their own, so no signature that a site has seen is of any use at the hub. */
const CALL_TAG = 'goodguest-hub';
const LABEL = 'edge';

export interface HubCall {
  readonly method: string;
  /** The hub's own, from its settings. */
  readonly authority: string;
  readonly path: string;
  readonly body: string | Uint8Array;
}

/** Who says they made a call, and when. */
export interface CallSignature {
  readonly keyId: string;
  readonly created: number;
  readonly nonce: string;
  readonly signature: Uint8Array;
}

export function signCall(
  key: SigningKey,
  call: HubCall,
  created: number,
  nonce: string,
): Record<string, string> {
  const parameters = parametersOf({ keyId: key.id, created, nonce });
  const { input, signature } = signComponents(key, componentsOf(call), parameters);
  return {
    'Content-Digest': contentDigest(call.body),
    'Signature-Input': `${LABEL}=${input}`,
    Signature: `${LABEL}=${signature}`,
  };
}

export function readCallSignature(signatureInput: string, signatureField: string): CallSignature | undefined {
  try {
    const parameters = parseDictionary(signatureInput).get(LABEL)?.[1];
    const signature: unknown = parseDictionary(signatureField).get(LABEL)?.[0];
    const [keyId, created, nonce] = ['keyid', 'created', 'nonce'].map((name): unknown =>
      parameters?.get(name),
    );
    if (typeof keyId !== 'string' || !/^[\w-]{43}$/.test(keyId)) return undefined;
    if (typeof nonce !== 'string' || !/^[\w+/=-]{22,88}$/.test(nonce)) return undefined;
    if (typeof created !== 'number' || !(signature instanceof ArrayBuffer)) return undefined;
    return { keyId, created, nonce, signature: new Uint8Array(signature) };
  } catch {
    return undefined;
  }
}

/** The base is built from what must be covered, so a caller has no say in it. */
export function isCallSigned(key: PublicJwk, call: HubCall, callSignature: CallSignature): boolean {
  const components = componentsOf(call);
  const base = signatureBase(components, inputOf(components, parametersOf(callSignature)));
  return verifyBytes(key, Buffer.from(base, 'latin1'), callSignature.signature);
}

function componentsOf({ method, authority, path, body }: HubCall): Component[] {
  return [
    ['"@method"', method],
    ['"@authority"', authority],
    ['"@path"', path],
    ['"content-digest"', contentDigest(body)],
  ];
}

function parametersOf({ keyId, created, nonce }: Omit<CallSignature, 'signature'>): string {
  return `;created=${created};keyid="${keyId}";nonce="${nonce}";tag="${CALL_TAG}"`;
}
