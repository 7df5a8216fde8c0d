import { hash } from 'node:crypto';
import { LRUCache } from 'lru-cache';
import * as z from 'zod';
import { SingleFlight } from '../concurrency/single-flight.js';
import { parseServerUrl } from '../config/hosts.js';
import type { Settings } from '../config/schema.js';
import { readSecretFile } from '../config/text-file.js';
import { HeaderList } from '../http/headers.js';
import { type Origin, parseUrl } from '../http/target.js';
import { decodeText, parseJson } from '../http/text.js';
import { UpstreamFailure } from '../refusal/failure.js';
import { Refusal } from '../refusal/refusal.js';
import type { Post } from '../telemetry/report-sender.js';
import type { Conditions } from '../terms/decide.js';

export type TokenOffer = Conditions['tokens'][number];

interface HeldToken {
  readonly token: string | Refusal;
  readonly until: number;
}

const TOKEN_ANSWER = z.object({
  access_token: z.string().regex(/^[!-~]{1,8192}$/),
  expires_in: z.coerce.number().nonnegative().catch(3600),
});
// RFC 6749 §5.2, and those that RSL adds. Any other is the server's prose, and is not repeated.
const KNOWN_ERROR =
  /^(invalid_(request|client|grant|scope|license|resource)|unauthorized_client|unsupported_grant_type|server_error)$/;
const EARLY_MS = 30_000;
const FAILURE_SECONDS = 10;

/** The `Authorization` header for each configured licence server, by its URL. Throws a UsageError for a bad file. */
export function readServerCredentials({ licenceServers }: Settings): Map<string, string> {
  const entries = Object.entries(licenceServers).map(([url, server]) => {
    const { clientId, clientSecret, clientSecretFile = '', encodeCredentials } = server;
    const pair = [
      clientId,
      clientSecret ?? readSecretFile(clientSecretFile, `the secret of licence server ${url}`),
    ];
    // RFC 6749 §2.3.1 form-encodes both parts, but some servers expect them as they are.
    const encode = (part: string): string =>
      encodeCredentials ? new URLSearchParams({ '': part }).toString().slice(1) : part;
    return [url, `Basic ${Buffer.from(pair.map(encode).join(':')).toString('base64')}`] as const;
  });
  return new Map(entries);
}

/** Tokens from RSL licence servers (the Open License Protocol), each kept until just before it expires. */
export class LicenceTokens {
  readonly #post: Post;
  readonly #requests = new SingleFlight<string | Refusal>();
  readonly #held = new LRUCache<string, HeldToken>({ max: 4096 });

  constructor(post: Post) {
    this.#post = post;
  }

  /** A token for one offer of one site. `rejected` is one that the site has just turned down. */
  async obtain(
    site: Origin,
    offer: TokenOffer,
    authorization: string,
    rejected?: string,
  ): Promise<string | Refusal> {
    const key = hash(
      'sha256',
      JSON.stringify([site.href, offer.server, offer.resource, offer.licenceText, authorization]),
    );
    const held = this.#held.get(key);
    if (held && held.until > performance.now() && held.token !== rejected) return held.token;
    return this.#requests.run(key, async () => {
      const answer = await this.#request(offer, authorization);
      this.#held.set(key, answer);
      return answer.token;
    });
  }

  async #request(offer: TokenOffer, authorization: string): Promise<HeldToken> {
    const askedAt = performance.now();
    const server = parseServerUrl(offer.server);
    const fail = (cause: string): HeldToken => {
      const detail = `The site's licence needs a token, and the licence server ${server} gave none: ${cause}.`;
      const remedy =
        'Retry after the time in Retry-After. If it lasts, the operator should check licenceServers and their account at that server.';
      const grounds = {
        source: { url: offer.licenceUrl },
        payment: offer.payment,
        retryAfter: FAILURE_SECONDS,
        remedy,
      };
      return {
        token: new Refusal('licence-payment', detail, grounds),
        until: performance.now() + FAILURE_SECONDS * 1000,
      };
    };
    const target = parseUrl(`${server}/token`);
    if (!target) return fail('its URL is not valid');
    const form = { grant_type: 'client_credentials', license: offer.licenceText, resource: offer.resource };
    const answer = await this.#post({
      target,
      headers: new HeaderList([
        'Authorization',
        authorization,
        'Content-Type',
        'application/x-www-form-urlencoded',
        'Accept',
        'application/json',
      ]),
      body: Buffer.from(new URLSearchParams(form).toString()),
      maxBytes: 65_536,
      readsErrors: true,
    });
    if (answer instanceof UpstreamFailure) return fail(answer.cause);
    if (answer instanceof Refusal)
      return answer.code === 'private-address'
        ? fail('it is at a private address')
        : { token: answer, until: 0 };

    const json = parseJson(decodeText(answer.body));
    if (answer.status >= 300) {
      const error = z.object({ error: z.string().regex(KNOWN_ERROR) }).safeParse(json, { jitless: true })
        .data?.error;
      return fail(`it answered with status ${answer.status}${error ? ` (${error})` : ''}`);
    }
    const { data } = TOKEN_ANSWER.safeParse(json, { jitless: true });
    if (!data) return fail('its answer holds no token');
    // A lifetime of 0 means that the token never expires.
    const lifeMs = data.expires_in * 1000 || Infinity;
    return { token: data.access_token, until: askedAt + lifeMs - Math.min(EARLY_MS, lifeMs / 10) };
  }
}
