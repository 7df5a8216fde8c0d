import type { Settings } from '../config/schema.js';
import { directoryBody, type DirectoryEntry, proofFields } from '../signature/directory.js';
import { SKEW_SECONDS } from '../signature/lifetimes.js';
import { USES } from '../terms/uses.js';
import { PROOF_MARGIN_SECONDS } from '../identity/enrolment/protocol.js';
import type { Publication } from '../identity/publish/pages.js';
import { profileOf } from '../identity/publish/profile.js';
import { jwkOf } from './calls.js';
import { type EdgeKey, type HubRegistry, isListed } from './registry.js';

function entryOf(key: EdgeKey): DirectoryEntry {
  return { jwk: jwkOf(key), notBefore: key.enrolledAt - SKEW_SECONDS };
}

/** Every key that the hub has ever listed. One that is listed no longer expires when it left the directory. */
export function everyKey(registry: HubRegistry, now: number): DirectoryEntry[] {
  return registry.keys('TRUE').map((key) => {
    const leftAt = Math.min(key.revokedAt ?? Infinity, key.proofExpires - PROOF_MARGIN_SECONDS);
    return { ...entryOf(key), expires: isListed(key, now) ? undefined : leftAt };
  });
}

/** What a hub says in public. It names no organisation or member. */
export function publicationOf(listed: readonly EdgeKey[], settings: Settings, url: string): Publication {
  const keys = listed.map((edge) => ({
    ...entryOf(edge),
    proof: { created: edge.proofCreated, expires: edge.proofExpires, signature: edge.proofSignature },
  }));
  const profile = profileOf(settings, url);
  // The hub fetches nothing itself, so it declares the uses of its edges.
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
