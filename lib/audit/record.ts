import type { RefusalCode } from '../refusal/catalogue.js';
import type { Rule } from '../refusal/refusal.js';

/** `refused` is a rule's or the proxy's "no"; `failed` is a request that was allowed and then broke off. */
export type Outcome = 'allowed' | 'refused' | 'failed';

/** What became of one request. It never holds a password, a cookie, `Authorization` or URL userinfo. */
export interface AuditRecord {
  /** When the request arrived, RFC 3339. */
  readonly time: string;
  readonly id: string;
  readonly method: string;
  /** The URL really requested, or that would have been; empty if the request named none. */
  readonly url: string;
  readonly outcome: Outcome;
  /** 499 if the client left before any answer. */
  readonly status: number;
  readonly code?: RefusalCode;
  readonly detail?: string;
  readonly rule?: Rule;
  /** The URL of the document that refused. */
  readonly source?: string;
  readonly agent?: string;
  readonly keyId?: string;
  /** The refusal that the operator's rules would have given, had their mode not been `observe`. */
  readonly observed?: RefusalCode;
  readonly service?: true;
  /** The URLs of the licences that governed. */
  readonly licences?: readonly string[];
  readonly telemetryId?: string;
  /** Body bytes relayed to the client. */
  readonly bytes: number;
  /** From arrival to the last byte, and the part of that spent waiting for the host's turn. */
  readonly ms: number;
  readonly waitedMs?: number;
}
