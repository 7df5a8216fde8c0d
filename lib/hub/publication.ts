import type { Settings } from '../config/schema.js';
import type { Publication } from '../identity/publish/pages.js';
import { profileOf } from '../identity/publish/profile.js';
import { directoryBody, proofFields } from '../signature/directory.js';
import { SKEW_SECONDS } from '../signature/lifetimes.js';
import { USES } from '../terms/uses.js';
import { jwkOf } from './calls.js';
import type { Edge } from './registry.js';

/** What a hub says in public. It names no organisation or member. */
export function publicationOf(listed: readonly Edge[], settings: Settings, url: string): Publication {
  const keys = listed.map((edge) => ({
    jwk: jwkOf(edge),
    notBefore: edge.enrolledAt - SKEW_SECONDS,
    proof: { created: edge.proofCreated, expires: edge.proofExpires, signature: edge.proofSignature },
  }));
  const profile = profileOf(settings, url);
  // The hub fetches nothing itself, so the uses to own up to are those of its edges.
  const uses = USES.filter((use) => listed.some((edge) => edge.uses.split(' ').includes(use)));
  return {
    profile: { ...profile, signer: 'edges', uses: uses.length > 0 ? uses : profile.uses },
    directory: {
      keyIds: listed.map(({ keyId }) => keyId),
      body: directoryBody(keys),
      proofs: proofFields({ authority: new URL(url).host }, keys),
    },
  };
}
