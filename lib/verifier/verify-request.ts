import { parseSettings } from '../config/load.js';
import { type ReceivedRequest, requestMessage } from '../signature/verify/message.js';
import { givenKeys, Trust } from './trust.js';
import { type Verification, verifySignatures } from './verification.js';

export type { ReceivedRequest, Trust, Verification };

export interface TrustOptions {
  /** The agents to accept, each by its own URL or its directory's. Nothing else is ever fetched. */
  readonly agents?: readonly string[];
  /**
   * A JWK Set, looked in before any directory. Beside one agent, its keys count as that agent's.
   * Otherwise the result names an agent only if that agent's directory lists the key.
   */
  readonly keys?: { readonly keys: readonly object[] };
  /** Private addresses, CIDR ranges or host names at which a directory may be fetched. */
  readonly allowPrivate?: readonly string[];
  /** The HTTP proxy through which directories are fetched, as in the setting `network.parentProxy`. */
  readonly parentProxy?: string;
  /** As in `network.parentBypass`. */
  readonly parentBypass?: readonly string[];
  /** As in `network.parentResolves`. */
  readonly parentResolves?: boolean;
}

/**
 * Says whose signatures {@link verifyRequest} accepts. Make one and keep it: it caches the key directories.
 * It holds no connection or timer, so there is nothing to close. Throws if an option is malformed.
 *
 * @example
 * const trust = createTrust({ agents: ['https://bots.example.com'] });
 */
export function createTrust(options: TrustOptions): Trust {
  const { agents = [], keys, allowPrivate, parentProxy, parentBypass, parentResolves } = options;
  const given = keys && givenKeys(keys, 'The keys option');
  return new Trust(
    agents,
    given,
    parseSettings({ network: { allowPrivate, parentProxy, parentBypass, parentResolves } }),
  );
}

/**
 * Verifies a request's Web Bot Auth signatures (RFC 9421). Takes Node's `IncomingMessage`, the Fetch API's
 * `Request`, or any object with `headers`. Nothing that a request holds makes it reject.
 *
 * A signature binds the host that the request names, so check elsewhere that this host is yours.
 *
 * @param options.at - The time to verify at, for a saved request. The default is now.
 *
 * @example
 * const trust = createTrust({ agents: ['https://bots.example.com'] });
 *
 * http.createServer(async (request, response) => {
 *   const { outcome, agent, detail } = await verifyRequest(request, trust);
 *   if (outcome === 'verified') response.end(`Welcome, ${agent}`);
 *   else response.writeHead(403, { 'content-type': 'text/plain' }).end(detail);
 * });
 */
export async function verifyRequest(
  request: ReceivedRequest,
  trust: Trust,
  options: { readonly at?: Date } = {},
): Promise<Verification> {
  if (!(trust instanceof Trust)) throw new TypeError('The second argument must come from createTrust().');
  const { at = new Date() } = options;
  // Every comparison with NaN is false, so an invalid date would let an expired signature through.
  if (!(at instanceof Date) || Number.isNaN(at.getTime()))
    throw new TypeError('The at option takes a valid Date.');
  return (await verifySignatures(requestMessage(request), { trust, at: at.getTime() / 1000 })).overall;
}
