import type { HeaderList } from '../http/headers.js';
import type { HttpRequest } from '../http/message.js';
import type { Refusal } from '../refusal/refusal.js';

/** How the proxy presents itself in one request. */
export interface IdentityHeaders {
  /** `User-Agent` and, if the request is signed, the three signature fields. */
  readonly headers: HeaderList;
  /** Absent if the request is unsigned. */
  readonly keyId: string | undefined;
  readonly nonce?: string;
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
  identify(request: HttpRequest, isPrivate: boolean): IdentityHeaders | Refusal;

  /**
   * Takes a site's `Accept-Signature` answer to a request that was sent with `sent`. True if it asks for what
   * we can give and did not, in which case later requests to that host are signed as it asks.
   */
  adapt(request: HttpRequest, sent: IdentityHeaders, acceptSignature: string): boolean;
}
