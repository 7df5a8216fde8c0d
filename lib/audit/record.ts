import { isService } from '../config/services.js';
import { redactText, redactUrl } from '../http/secrets.js';
import { parseTarget } from '../http/target.js';
import type { RefusalCode } from '../refusal/catalogue.js';
import { clip, type Evidence, type Rule } from '../refusal/refusal.js';
import type { Use } from '../terms/uses.js';

/** `refused` is a rule's or the proxy's "no"; `failed` is a request that was allowed and then broke off. */
export type Outcome = 'allowed' | 'refused' | 'failed';

/** What a site asks for a page, or has charged for it. `amount` is a decimal. */
export interface Quote {
  readonly scheme: 'pay-per-crawl' | 'rsl' | 'tollbit' | 'x402' | 'unknown';
  readonly amount?: string;
  readonly currency?: string;
  /** What the site said that it had charged, such as `USD 10000`, if that was more than it was offered. */
  readonly claimed?: string;
  /** The site's `crawler-error`. */
  readonly error?: string;
}

export const RECORD_VERSION = 2;

export type Mutable<Fields> = { -readonly [Field in keyof Fields]: Fields[Field] };

/** What became of one request. It holds no request header, and passes through `redactRecord` when it is made. */
export interface AuditRecord {
  /** Records of 0.2.0 and earlier have none, and may hold secrets. */
  readonly version?: number;
  /** From `--label`. */
  readonly label?: string;
  /** When the request arrived, RFC 3339. */
  readonly time: string;
  readonly id: string;
  readonly method: string;
  /** The URL really requested, or that would have been; empty if the request named none. For a service, its origin. */
  readonly url: string;
  readonly outcome: Outcome;
  /** 499 if the client left before any answer. */
  readonly status: number;
  readonly code?: RefusalCode;
  readonly detail?: string;
  /** The statement that refused, or the Allow line that decided. */
  readonly rule?: Rule;
  /** The flag with which the operator could mend the refusal, such as `--service api.example.com`. */
  readonly fix?: string;
  /** The URL of the document that refused. */
  readonly source?: string;
  readonly agent?: string;
  /** Those that the request was judged for. */
  readonly uses?: readonly Use[];
  /** The name that it was judged and sent under. A service gets none. */
  readonly productToken?: string;
  readonly keyId?: string;
  /** The refusal that the operator's rules would have given, had their mode not been `observe`. */
  readonly observed?: RefusalCode;
  readonly service?: true;
  /** The URLs of the licences that governed. */
  readonly licences?: readonly string[];
  /** The URLs of the standard licences, such as CC BY, that those licences name for this use. */
  readonly standards?: readonly string[];
  /** What the page's own headers and head said about its use, as lines such as `X-Robots-Tag: noarchive`. */
  readonly statements?: readonly string[];
  /** The agent owes the publisher credit. */
  readonly attribution?: true;
  readonly telemetryId?: string;
  /** Of the signature. */
  readonly nonce?: string;
  readonly cache?: 'hit' | 'collapsed';
  /** The site answered 304, and the body came from the cache. */
  readonly revalidated?: true;
  /** The name of the account that the request was made under. */
  readonly account?: string;
  /** What the site asked for with a 402. */
  readonly payment?: Quote;
  readonly paid?: Quote;
  /** Body bytes relayed to the client. */
  readonly bytes: number;
  /** From arrival to the last byte, and the part of that spent waiting for the host's turn. */
  readonly ms: number;
  readonly waitedMs?: number;
  /** Hex, of the relayed body, with `audit.hashBodies`. */
  readonly sha256?: string;
  /** The kind of a request that the proxy made for itself. Such records go to the history alone. */
  readonly probe?: string;
  /** For the probe `retry`, the id of the agent's request that it was an earlier attempt of. */
  readonly parent?: string;
  /** The documents that governed. They come last in a line, where a search can pass over them. */
  readonly terms?: readonly Evidence[];
}

/** A URL as records and refusals have it. An API may keep a token anywhere in its path, so a service has none. */
export function recordedUrl(url: string, services: readonly string[]): string {
  const origin = services.length > 0 ? parseTarget(url)?.origin : undefined;
  return origin && isService(services, origin) ? origin.href : redactUrl(url);
}

/** A site's documents govern many requests, and are searched for secrets once. */
const redactedDocuments = new WeakMap<Evidence, Evidence>();

function redactDocument(document: Evidence): Evidence {
  const known = redactedDocuments.get(document);
  if (known) return known;
  const redacted = { ...document, url: document.url && redactUrl(document.url) };
  redactedDocuments.set(document, redacted);
  return redacted;
}

/**
 * Takes the secrets out of each field that may repeat a URL, as a page can in a link to its licence. It changes
 * and returns the record that it is given.
 */
export function redactRecord(record: Mutable<AuditRecord>, services: readonly string[] = []): AuditRecord {
  const { url, detail, source, licences, standards, statements, terms } = record;
  record.url = recordedUrl(url, services);
  if (detail) record.detail = redactText(detail);
  if (source) record.source = redactUrl(source);
  if (licences) record.licences = licences.map(redactUrl);
  if (standards) record.standards = standards.map(redactUrl);
  if (statements) record.statements = statements.map((statement) => clip(redactText(statement)));
  if (terms) record.terms = terms.map(redactDocument);
  return record;
}

/** A record of 0.2.0 or earlier, as it would be made now. */
export function upgradeRecord(record: AuditRecord): AuditRecord {
  const url = record.service ? (parseTarget(record.url)?.origin.href ?? '') : record.url;
  return redactRecord({ version: RECORD_VERSION, ...record, url });
}

export function withLabel(record: AuditRecord, label: string | undefined): AuditRecord {
  return label === undefined ? record : { label, ...record };
}
