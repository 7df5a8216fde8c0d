import type { Settings } from '../../config/schema.js';
import { parseUrl, type Target } from '../../http/target.js';
import { DIRECTORY_PATH } from '../../signature/base.js';
import { CACHE_SECONDS, formatSeconds, SKEW_SECONDS, toSeconds } from '../../signature/lifetimes.js';
import { auditDirectory, type DirectoryAudit } from '../../verifier/audit.js';
import { retrieveDirectory } from '../../verifier/directories.js';
import { retriever } from '../../verifier/retrieve.js';
import { type KeyRing, listedAt, signingAt } from '../keys/ring.js';
import { KeyStore } from '../keys/store.js';
import { DICTIONARY_LIMITS } from './profile.js';
import { lapseWarning, publicationFile, readPublication } from './record.js';

/** Fetches the operator's own directory as a site would. From inside, its host may have a private address. */
export async function fetchOwnDirectory(
  settings: Settings,
  url: string,
  now: () => number,
): Promise<DirectoryAudit> {
  const target = parseUrl(url + DIRECTORY_PATH) as Target;
  const allowPrivate = [...settings.network.allowPrivate, target.origin.hostname];
  const retrieve = retriever({ ...settings, network: { ...settings.network, allowPrivate } });
  return auditDirectory(target, await retrieveDirectory(retrieve, target), toSeconds(now()));
}

/** Keeps what the directory showed, and starts or stops the wait of each new key. An outage shows nothing. */
export function recordDirectory(settings: Settings, audit: DirectoryAudit, now: number): void {
  if (audit.status !== 200 && audit.status !== 404) return;
  const record = readPublication(settings);
  if (record) {
    publicationFile(settings.stateDir).update(() => ({
      url: record.url,
      keyIds: audit.keys.map(({ thumbprint }) => thumbprint),
      proofsExpire: proofsExpireOf(audit),
      fetchedAt: now,
    }));
  }
  // Where a host sends proofs, some verifiers ignore a key that lacks a valid one.
  const usable = audit.keys.filter(({ proof }) => proof.status === 'valid' || !hasProofs(audit));
  const wait = Math.max(Math.ceil(audit.cacheSeconds ?? 0), CACHE_SECONDS) + SKEW_SECONDS;
  const keyIds = usable.map(({ thumbprint }) => thumbprint);
  if (!settings.identity.keyFile) new KeyStore(settings.stateDir).schedule(keyIds, now, wait);
}

export interface DirectoryFindings {
  /** Whether the directory lists the signing key. */
  readonly published: boolean;
  /** What makes sites reject the signing key, now or soon, or accept one that they should not. */
  readonly problems: readonly string[];
  readonly notes: readonly string[];
  readonly proofExpires?: string;
}

export function judgeDirectory(
  audit: DirectoryAudit,
  ring: KeyRing,
  form: Settings['identity']['form'],
  now: number,
): DirectoryFindings {
  const { url, status } = audit;
  const listed = audit.keys.map(({ thumbprint }) => thumbprint);
  const signing = signingAt(ring, now).key.id;
  if (!listed.includes(signing)) {
    const problems =
      listed.length > 0
        ? [`The directory lists another key (${listed.join(', ')}), and not the signing key.`]
        : status === 404
          ? [`The directory is not found: ${url} answers 404.`]
          : audit.problems;
    return { published: false, problems, notes: [] };
  }

  const problems: string[] = [];
  const notes: string[] = [];
  if (hasProofs(audit)) problems.push(...audit.problems);
  else if (form === 'dictionary') notes.push(`The host sends no proofs. ${DICTIONARY_LIMITS}`);
  else problems.push(...audit.problems, 'If the host cannot set headers, set identity.form to dictionary.');
  const proofsExpire = proofsExpireOf(audit);
  const lapse = lapseWarning(url, proofsExpire, now);
  if (lapse) problems.push(`${lapse}.`);

  const current = listedAt(ring, now).map(({ key }) => key.id);
  for (const id of listed.filter((id) => !current.includes(id)))
    problems.push(`The directory lists the key ${id}, which is revoked, replaced or another proxy's.`);
  for (const { key, signsFrom } of ring) {
    if (signsFrom > now && !listed.includes(key.id))
      problems.push(`The directory does not list the next key, ${key.id}.`);
  }
  if ((audit.cacheSeconds ?? 0) > CACHE_SECONDS)
    notes.push(
      `The host lets sites cache the directory for ${audit.cacheSeconds} s, which delays each change of key.`,
    );
  return {
    published: true,
    problems,
    notes,
    proofExpires: proofsExpire === undefined ? undefined : formatSeconds(proofsExpire),
  };
}

function hasProofs({ keys }: DirectoryAudit): boolean {
  return keys.some(({ proof }) => proof.status !== 'missing');
}

function proofsExpireOf({ keys }: DirectoryAudit): number | undefined {
  const times = keys.flatMap(({ proof }) => proof.expires ?? []);
  return times.length > 0 ? Math.min(...times) : undefined;
}
