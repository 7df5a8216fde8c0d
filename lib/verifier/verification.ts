import { clip } from '../refusal/refusal.js';
import { REQUEST_TAG } from '../signature/base.js';
import { DAY_SECONDS, formatSeconds, SKEW_SECONDS } from '../signature/lifetimes.js';
import { agentName } from '../signature/verify/agent.js';
import {
  VERIFY_STEPS,
  VerifyFailure,
  type VerifyOutcome,
  type VerifyStep,
} from '../signature/verify/failure.js';
import type { ListedKey } from '../signature/verify/key-set.js';
import type { RequestMessage } from '../signature/verify/message.js';
import { findMistake } from '../signature/verify/mistakes.js';
import { type CandidateSignature, precheckSignature } from '../signature/verify/precheck.js';
import { checkAlgorithm, readSignatures, type Signature } from '../signature/verify/signatures.js';
import type { Trust } from './trust.js';

const MAX_SIGNATURES = 8;
const LONG_LIFETIME =
  'The signature lasts over 24 hours, longer than the draft recommends; whoever copies it can use it until it expires.';

/** What became of a request. Only `outcome: 'verified'` proves anything. */
export interface Verification {
  /**
   * `unknown_bot`: the agent is not trusted, or does not list the key. `unverified`: its directory could
   * not be had, so a later try may succeed. `unsigned`: no signature is tagged `web-bot-auth`.
   */
  readonly outcome: VerifyOutcome;
  /** A sentence for people. Its wording may change, and it may quote the request. */
  readonly detail: string;
  /** The step that failed. */
  readonly step?: VerifyStep;
  /**
   * An origin, or a directory's URL where that is not the well-known one. A verified request has it only if the key
   * is known to be that agent's. After a failure it is merely what the request claims.
   */
  readonly agent?: string;
  /** The `keyid` that the request names. */
  readonly keyId?: string;
  /** The signature base (RFC 9421 §2.5) as rebuilt here, to compare with the signer's. */
  readonly base?: string;
  /** Sentences on what is unwise but changes no outcome, such as a signature that lasts over 24 hours. */
  readonly warnings?: readonly string[];
}

export interface SignatureResults {
  /** That of the signature which got furthest. */
  readonly overall: Verification;
  readonly signatures: readonly (Verification & { readonly label: string })[];
}

export interface VerifyOptions {
  readonly trust: Trust;
  /** Unix seconds. */
  readonly at: number;
  /** Look for the cause of a mismatch. It costs a dozen more checks, which a client must not be able to order. */
  readonly diagnose?: boolean;
}

/** Verifies each Web Bot Auth signature of a request alone. */
export async function verifySignatures(
  request: RequestMessage,
  options: VerifyOptions,
): Promise<SignatureResults> {
  const all = readSignatures(request.fields);
  if (all instanceof VerifyFailure) return { overall: failed(all), signatures: [] };
  const tagged = all.filter(({ parameters }) => parameters.get('tag') === REQUEST_TAG);
  if (tagged.length > MAX_SIGNATURES) {
    const detail = `The request has more than ${MAX_SIGNATURES} signatures.`;
    return { overall: failed(new VerifyFailure('parse', detail)), signatures: [] };
  }

  const results = await Promise.all(tagged.map((signature) => verifySignature(signature, request, options)));
  const [best] = results.toSorted((a, b) => progress(b) - progress(a));
  return {
    overall: best ?? { outcome: 'unsigned', detail: whyUnsigned(request, all) },
    signatures: results.map((result, index) => ({ label: tagged[index]?.label ?? '', ...result })),
  };
}

async function verifySignature(
  signature: Signature,
  request: RequestMessage,
  { trust, at, diagnose }: VerifyOptions,
): Promise<Verification> {
  const candidate = precheckSignature(signature, request, at);
  if ('failure' in candidate) return failed(candidate.failure, candidate);

  const trusted = await trust.keyFor(candidate.directory, candidate.keyId);
  if (trusted instanceof VerifyFailure) return failed(trusted, candidate);
  const { key, directory, warning } = trusted;
  const unfit = checkAlgorithm(signature, key) ?? checkKeyTime(key, at);
  if (unfit) return failed(unfit, candidate);

  if (!key.verify(candidate.base, candidate.bytes)) {
    const mistake = diagnose && findMistake(signature, candidate, request, key);
    const cause = mistake
      ? `The key signed ${mistake}`
      : 'A covered value was changed, or another key signed';
    return failed(
      new VerifyFailure('signature', `The signature does not match the base. ${cause}.`),
      candidate,
    );
  }
  const detail = `Signed by the key ${key.thumbprint}${directory ? '' : ', which is tied to no agent'}.`;
  return { outcome: 'verified', detail, ...describe({ ...candidate, directory }, warning) };
}

function checkKeyTime({ notBefore, expires }: ListedKey, at: number): VerifyFailure | undefined {
  if (notBefore !== undefined && notBefore > at + SKEW_SECONDS) {
    return new VerifyFailure('key', `The key may not be used before ${formatSeconds(notBefore)}.`);
  }
  if (expires !== undefined && Math.floor(at) > expires) {
    return new VerifyFailure('key', `The key expired at ${formatSeconds(expires)}.`, 'expired');
  }
  return undefined;
}

function whyUnsigned({ fields }: RequestMessage, others: readonly Signature[]): string {
  if (others.length > 0) {
    const labels = clip(others.map(({ label }) => label).join(', '));
    return `No signature has tag="${REQUEST_TAG}"; those with another tag or none (${labels}) are ignored.`;
  }
  const isPartial = fields
    .entries()
    .some(([name, value]) => value && ['signature', 'signature-agent'].includes(name));
  return isPartial ? 'The request has no Signature-Input header.' : 'The request carries no signature.';
}

/** Best is a signature that proves an agent, then one that proves a key, then one that may verify after an outage. */
function progress({ outcome, step, agent }: Verification): number {
  if (!step) return VERIFY_STEPS.length + (agent ? 2 : 1);
  return outcome === 'unverified' ? VERIFY_STEPS.length : VERIFY_STEPS.indexOf(step);
}

function failed(
  { outcome, step, detail }: VerifyFailure,
  candidate: Partial<CandidateSignature> = {},
): Verification {
  return { outcome, step, detail, ...describe(candidate) };
}

function describe(
  { directory, keyId, base, lifetimeSeconds = 0 }: Partial<CandidateSignature>,
  warning?: string,
): Pick<Verification, 'agent' | 'keyId' | 'base' | 'warnings'> {
  const warnings = [lifetimeSeconds > DAY_SECONDS && LONG_LIFETIME, warning].flatMap((text) => text || []);
  return {
    ...(directory && { agent: agentName(directory) }),
    ...(keyId !== undefined && { keyId }),
    ...(base !== undefined && { base }),
    ...(warnings.length > 0 && { warnings }),
  };
}
