import type { Target } from '../http/target.js';
import type { CredentialHints } from './credentials.js';

/** One try at a page, with what the earlier ones have learnt. `nextAttempt`, in handle.ts, sets each field. */
export interface Attempt extends CredentialHints {
  readonly target: Target;
  /** The origins that earlier attempts were redirected from. */
  readonly redirectedFrom?: readonly string[];
  readonly needsNewConnection?: boolean;
  readonly isSignedAgain?: boolean;
  /** Ask for the whole page, though the client wants a part. */
  readonly isWhole?: boolean;
  readonly knowsPageTerms?: boolean;
}

/** Why a page must be requested again. A phase gives each reason once at most, and `scheme` twice. */
export type Retry =
  | { readonly retry: 'connection' | 'signature' | 'range' | 'page-terms' }
  | { readonly retry: 'scheme'; readonly target: Target }
  | { readonly retry: 'token'; readonly rejectedToken: string }
  | { readonly retry: 'price'; readonly price: string };

export function isRetry(outcome: object): outcome is Retry {
  return 'retry' in outcome;
}
