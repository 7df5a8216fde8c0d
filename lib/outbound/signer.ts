import type { Refusal } from '../refusal/refusal.js';
import type { Target } from '../terms/path/target.js';

export interface Signable {
  readonly method: string;
  readonly target: Target;
  /** The other fields that will be sent, flat: name, value, name, value; names in any case. */
  readonly headers: readonly string[];
}

/** How the proxy presents itself in one request. */
export interface Introduction {
  /** `User-Agent` and, if the request is signed, the three signature fields; flat. */
  readonly headers: readonly string[];
  /** Absent if the request is unsigned. */
  readonly keyId: string | undefined;
}

/** What `outbound/` needs of an identity. */
export interface Signer {
  /** Why nothing may be sent just now, if that is so. Asked before any connection is opened. */
  blocked(): Refusal | undefined;

  /** The id of the key in use, whether or not a given site gets signatures. */
  readonly keyId: string | undefined;

  /** Whether a request to such an address would be signed. */
  signs(isPrivate: boolean): boolean;

  /** Called once for each send, at the last moment. `isPrivate` describes the address really dialled. */
  introduce(request: Signable, isPrivate: boolean): Introduction | Refusal;

  /**
   * Takes a site's `Accept-Signature` answer to a request introduced as `sent`. True if it asks for what
   * we can give and did not, in which case later requests to that host are signed as it asks.
   */
  adapt(request: Signable, sent: Introduction, acceptSignature: string): boolean;
}
