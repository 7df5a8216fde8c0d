import { clip } from '../refusal/refusal.js';
import { REQUEST_TAG } from '../signature/base.js';
import { formatSeconds, SKEW_SECONDS } from '../signature/lifetimes.js';
import { agentName } from '../signature/verify/agent.js';
import { type Claim, readClaim } from '../signature/verify/claim.js';
import { Failure, type Outcome, type Step, STEPS } from '../signature/verify/failure.js';
import type { ListedKey } from '../signature/verify/key-set.js';
import type { RequestMessage } from '../signature/verify/message.js';
import { findMistake } from '../signature/verify/mistakes.js';
import { readSignatures, type Signature } from '../signature/verify/signatures.js';
import type { Trust } from './trust.js';

const MOST_SIGNATURES = 8;

/** What became of a request. Only `outcome: 'verified'` proves anything. */
export interface Verification {
  /**
   * `unknown_bot`: the agent is not trusted, or does not list the key. `unverified`: its directory could
   * not be had, so a later try may succeed. `unsigned`: no signature is tagged `web-bot-auth`.
   */
  readonly outcome: Outcome;
  /** A sentence for people. Its wording may change, and it may quote the request. */
  readonly detail: string;
  /** The step that failed. */
  readonly step?: Step;
  /** The origin that the request names, or its directory's URL where that is not the well-known one. */
  readonly agent?: string;
  /** The `keyid` that the request names. */
  readonly keyId?: string;
  /** The signature base (RFC 9421 §2.5) as rebuilt here, to compare with the signer's. */
  readonly base?: string;
}

export interface Judgement {
  /** That of the signature which got furthest. */
  readonly overall: Verification;
  readonly signatures: readonly (Verification & { readonly label: string })[];
}

export interface Circumstances {
  readonly trust: Trust;
  /** Unix seconds. */
  readonly at: number;
  /** Look for the cause of a mismatch. It costs a dozen more checks, which a stranger must not be able to order. */
  readonly diagnose?: boolean;
}

/** Judges each Web Bot Auth signature of a request alone. */
export async function judge(request: RequestMessage, circumstances: Circumstances): Promise<Judgement> {
  const all = readSignatures(request.fields);
  if (all instanceof Failure) return { overall: failed(all), signatures: [] };
  const tagged = all.filter(({ parameters }) => parameters.get('tag') === REQUEST_TAG);
  if (tagged.length > MOST_SIGNATURES) {
    const detail = `The request has more than ${MOST_SIGNATURES} signatures.`;
    return { overall: failed(new Failure('parse', detail)), signatures: [] };
  }

  const results = await Promise.all(tagged.map((signature) => judgeOne(signature, request, circumstances)));
  const [best] = results.toSorted((a, b) => progress(b) - progress(a));
  return {
    overall: best ?? { outcome: 'unsigned', detail: whyUnsigned(request, all) },
    signatures: results.map((result, index) => ({ label: tagged[index]?.label ?? '', ...result })),
  };
}

async function judgeOne(
  signature: Signature,
  request: RequestMessage,
  { trust, at, diagnose }: Circumstances,
): Promise<Verification> {
  const claim = readClaim(signature, request, at);
  if ('failure' in claim) return failed(claim.failure, claim);

  const key = await trust.keyFor(claim.directory, claim.keyId);
  if (key instanceof Failure) return failed(key, claim);
  const outOfDate = checkKeyTime(key, at);
  if (outOfDate) return failed(outOfDate, claim);

  if (!key.matches(claim.base, claim.bytes)) {
    const mistake = diagnose && findMistake(signature, claim, request, key.jwk);
    const cause = mistake
      ? `The key signed ${mistake}`
      : 'A covered value was changed, or another key signed';
    return failed(new Failure('signature', `The signature does not match the base. ${cause}.`), claim);
  }
  return { outcome: 'verified', detail: `Signed by the key ${key.thumbprint}.`, ...describe(claim) };
}

function checkKeyTime({ notBefore, expires }: ListedKey, at: number): Failure | undefined {
  if (notBefore !== undefined && notBefore > at + SKEW_SECONDS) {
    return new Failure('key', `The key may not be used before ${formatSeconds(notBefore)}.`);
  }
  if (expires !== undefined && Math.floor(at) > expires) {
    return new Failure('key', `The key expired at ${formatSeconds(expires)}.`, 'expired');
  }
  return undefined;
}

function whyUnsigned({ fields }: RequestMessage, others: readonly Signature[]): string {
  if (others.length > 0) {
    const labels = clip(others.map(({ label }) => label).join(', '));
    return `No signature has tag="${REQUEST_TAG}"; those with another tag or none (${labels}) are ignored.`;
  }
  const isPartial = ['signature', 'signature-agent'].some((name) => fields.get(name)?.some(Boolean));
  return isPartial ? 'The request has no Signature-Input header.' : 'The request carries no signature.';
}

/** A signature that may yet verify, once its directory is back, is worth more than one that never will. */
function progress({ outcome, step }: Verification): number {
  if (!step) return STEPS.length + 1;
  return outcome === 'unverified' ? STEPS.length : STEPS.indexOf(step);
}

function failed({ outcome, step, detail }: Failure, claim: Partial<Claim> = {}): Verification {
  return { outcome, step, detail, ...describe(claim) };
}

function describe({
  directory,
  keyId,
  base,
}: Partial<Claim>): Pick<Verification, 'agent' | 'keyId' | 'base'> {
  return {
    ...(directory && { agent: agentName(directory) }),
    ...(keyId !== undefined && { keyId }),
    ...(base !== undefined && { base }),
  };
}
