import type { Target } from '../http/target.js';
import { clip } from '../refusal/refusal.js';
import { DIRECTORY_PATH, DIRECTORY_TAG, DIRECTORY_TYPE } from '../signature/base.js';
import { formatSeconds } from '../signature/lifetimes.js';
import { VerifyFailure } from '../signature/verify/failure.js';
import { findKey, type KeySet, type ListedKey } from '../signature/verify/key-set.js';
import { requestMessage } from '../signature/verify/message.js';
import { checkProof, digestMatches, type ProofCheck } from '../signature/verify/proof.js';
import { readSignatures, type Signature } from '../signature/verify/signatures.js';
import { keysIn } from './directories.js';
import type { Retrieved } from './retrieve.js';

/** Node's default limit on an answer's head, and a usual one elsewhere. */
const USUAL_HEAD_BYTES = 16_384;

const DICTIONARY_ONLY =
  "The host sends neither the media type nor proofs, so it suits only the dictionary form, which names the directory by its whole URL. Cloudflare's verifier does not accept that.";

export interface KeyAudit {
  readonly thumbprint: string;
  readonly kid?: string;
  readonly kidIsThumbprint: boolean;
  readonly proof: ProofCheck;
}

export interface DirectoryAudit {
  readonly url: string;
  /** There are no problems. */
  readonly ok: boolean;
  readonly status?: number;
  readonly mediaType?: string;
  readonly cacheControl?: string;
  readonly cacheSeconds?: number;
  readonly keys: readonly KeyAudit[];
  /** What makes some verifier reject the directory or a key. */
  readonly problems: readonly string[];
  readonly warnings: readonly string[];
}

interface AuditIssues {
  readonly problems: string[];
  readonly warnings: string[];
}

/**
 * Audits a directory's answer. `at` is in Unix seconds. `isDictionaryForm` says that requests name it by its whole
 * URL, for which a host that sets no headers will do.
 */
export function auditDirectory(
  directory: Target,
  answer: Retrieved | Error,
  at: number,
  isDictionaryForm = false,
): DirectoryAudit {
  const url = directory.href;
  const unreadable = ({ message }: Error): Omit<DirectoryAudit, 'url' | 'ok'> => ({
    keys: [],
    problems: [`The directory ${message}.`],
    warnings: [],
  });
  if (answer instanceof Error) return { url, ok: false, ...unreadable(answer) };

  const { status, fields, cacheSeconds } = answer;
  const mediaType = fields.get('content-type')?.split(';')[0]?.trim().toLowerCase();
  const head = { status, mediaType, cacheControl: fields.get('cache-control'), cacheSeconds };
  const set = keysIn(answer);
  if (set instanceof Error) return { url, ok: false, ...head, ...unreadable(set) };

  const issues: AuditIssues = { problems: [], warnings: [] };
  const lacksHeaders = mediaType !== DIRECTORY_TYPE && !fields.has('signature-input');
  const needsHeaders = !(lacksHeaders && isDictionaryForm);
  if (lacksHeaders) issues.warnings.push(DICTIONARY_ONLY);
  if (needsHeaders && mediaType !== DIRECTORY_TYPE)
    issues.problems.push(`The media type must be ${DIRECTORY_TYPE}.`);
  auditHead(answer, issues);
  for (const { position, reason } of set.skipped)
    issues.warnings.push(`Key ${position} ${reason}, and was skipped.`);
  if (set.keys.length === 0) issues.problems.push('The directory lists no usable key.');

  const signatures = proofsIn(answer, set, issues);
  const response = { status, fields, request: requestMessage({ method: 'GET', url, headers: {} }) };
  const keys = set.keys.map((key): KeyAudit => {
    const proofs = (signatures.get(key.thumbprint) ?? []).map((signature) =>
      checkProof(signature, key, response, at),
    );
    const proof = proofs.find(({ status }) => status === 'valid') ?? proofs[0] ?? { status: 'missing' };
    auditKey(key, set, directory, at, issues);
    if (needsHeaders) auditProof(key, proof, at + (cacheSeconds ?? 0), issues);
    return { thumbprint: key.thumbprint, kid: key.kid, kidIsThumbprint: key.kid === key.thumbprint, proof };
  });
  return { url, ok: issues.problems.length === 0, ...head, keys, ...issues };
}

function auditHead({ fields, body, cacheSeconds }: Retrieved, { problems, warnings }: AuditIssues): void {
  if (!cacheSeconds)
    warnings.push('The answer has no cache age, so a verifier may fetch it for every request.');

  if (fields.has('content-digest') && !digestMatches(fields, body)) {
    // The digest may be of the compressed bytes, which a download does not keep.
    const isCompressed = (fields.get('content-encoding') ?? 'identity').toLowerCase() !== 'identity';
    if (isCompressed) warnings.push('The answer is compressed, so its Content-Digest could not be checked.');
    else problems.push('Content-Digest is not the digest of the body.');
  }
  const headBytes = fields.raw.join('').length;
  if (headBytes > USUAL_HEAD_BYTES)
    warnings.push('The headers are over 16 KiB, more than many verifiers read.');
}

/** By the thumbprint of the key that each names. */
function proofsIn({ fields }: Retrieved, set: KeySet, issues: AuditIssues): Map<string, Signature[]> {
  const proofs = new Map<string, Signature[]>();
  // The download has bounded the head, and one proof a key makes these fields long.
  const signatures = readSignatures(fields, Infinity);
  if (signatures instanceof VerifyFailure) {
    issues.problems.push(signatures.detail);
    return proofs;
  }
  for (const signature of signatures) {
    const [tag, keyId] = [signature.parameters.get('tag'), signature.parameters.get('keyid')];
    const key = typeof keyId === 'string' ? findKey(set, keyId) : undefined;
    const name = `The signature ${clip(signature.label)}`;
    if (tag !== DIRECTORY_TAG) issues.warnings.push(`${name} is no proof: it lacks tag="${DIRECTORY_TAG}".`);
    else if (!key) issues.warnings.push(`${name} names no listed key.`);
    else proofs.set(key.thumbprint, [...(proofs.get(key.thumbprint) ?? []), signature]);
  }
  return proofs;
}

function auditKey(key: ListedKey, set: KeySet, directory: Target, at: number, issues: AuditIssues): void {
  const { problems, warnings } = issues;
  const name = `The key ${key.thumbprint}`;
  if (key.compromise) problems.push(`${name} ${key.compromise}.`);
  if (findKey(set, key.thumbprint) !== key) warnings.push(`${name} is listed more than once.`);
  if (key.expires !== undefined && key.expires < at)
    warnings.push(`${name} expired at ${formatSeconds(key.expires)}.`);

  if (key.kid === undefined) warnings.push(`${name} has no kid, by which some verifiers look keys up.`);
  else if (key.kid !== key.thumbprint) {
    // The draft demands this of a well-known directory only.
    (directory.path === DIRECTORY_PATH ? problems : warnings).push(
      `${name} has a kid other than its thumbprint.`,
    );
  }
}

function auditProof(key: ListedKey, proof: ProofCheck, cachedUntil: number, { problems }: AuditIssues): void {
  const name = `The proof of the key ${key.thumbprint}`;
  if (proof.status === 'missing')
    problems.push(`${name} is missing; some verifiers ignore a key without one.`);
  else if (proof.status !== 'valid') problems.push(`${name} fails. ${proof.detail}`);
  else if ((proof.expires ?? 0) < Math.floor(cachedUntil))
    problems.push(`${name} expires before a cached copy does.`);
}
