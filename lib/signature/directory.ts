import { type Component, DIRECTORY_TAG, inputOf, signatureBase } from './base.js';
import { type PublicJwk, signBase, type SigningKey, thumbprint, verifyBytes } from './key.js';

export interface DirectoryEntry {
  readonly jwk: PublicJwk;
  readonly notBefore?: number | undefined;
  /** Only an export of former keys has it. */
  readonly expires?: number | undefined;
}

/** A key's signed statement that it belongs in the directory at one authority. */
export interface Proof {
  readonly created: number;
  readonly expires: number;
  /** Base64. */
  readonly signature: string;
}

/** What a proof covers. An edge cannot know a hub's whole directory, so its proof has no digest. */
export interface ProofScope {
  readonly authority: string;
  readonly digest?: string;
}

type Period = Pick<Proof, 'created' | 'expires'>;

export function directoryBody(keys: readonly DirectoryEntry[]): string {
  return JSON.stringify({
    keys: keys.map(({ jwk, notBefore, expires }) => {
      const { kty, crv, x } = jwk;
      return { kty, crv, kid: thumbprint(jwk), x, use: 'sig', nbf: notBefore, exp: expires };
    }),
  });
}

export function prove(key: SigningKey, scope: ProofScope, period: Period): Proof {
  return { ...period, signature: signBase(key, baseOf(key.jwk, scope, period)) };
}

export function isProved(jwk: PublicJwk, scope: ProofScope, proof: Proof): boolean {
  return verifyBytes(jwk, Buffer.from(baseOf(jwk, scope, proof)), Buffer.from(proof.signature, 'base64'));
}

/** The response fields that carry one proof for each key, in the order of the keys. */
export function proofFields(
  scope: ProofScope,
  proved: readonly { readonly jwk: PublicJwk; readonly proof: Proof }[],
): Record<string, string> {
  if (proved.length === 0) return {};
  const labelled = (members: string[]): string =>
    members.map((text, at) => `binding${at}=${text}`).join(', ');
  return {
    'Signature-Input': labelled(proved.map(({ jwk, proof }) => proofInput(jwk, scope, proof))),
    Signature: labelled(proved.map(({ proof }) => `:${proof.signature}:`)),
  };
}

function componentsOf({ authority, digest }: ProofScope): Component[] {
  const asked: Component = ['"@authority";req', authority];
  return digest === undefined ? [asked] : [asked, ['"content-digest"', digest]];
}

function proofInput(jwk: PublicJwk, scope: ProofScope, { created, expires }: Period): string {
  const parameters = `;created=${created};expires=${expires};keyid="${thumbprint(jwk)}";tag="${DIRECTORY_TAG}"`;
  return inputOf(componentsOf(scope), parameters);
}

function baseOf(jwk: PublicJwk, scope: ProofScope, period: Period): string {
  return signatureBase(componentsOf(scope), proofInput(jwk, scope, period));
}
