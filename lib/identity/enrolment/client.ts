import { randomBytes } from 'node:crypto';
import { Readable } from 'node:stream';
import * as z from 'zod';
import { Cancellation } from '../../concurrency/cancellation.js';
import { messageOf } from '../../config/errors.js';
import { VERSION } from '../../config/package.js';
import type { Settings } from '../../config/schema.js';
import { HeaderList } from '../../http/headers.js';
import type { HttpRequest } from '../../http/message.js';
import { parseTarget, type Target } from '../../http/target.js';
import { Transport } from '../../outbound/transport.js';
import { forTerminal } from '../../refusal/escape.js';
import { UpstreamFailure } from '../../refusal/failure.js';
import { Refusal } from '../../refusal/refusal.js';
import { type Proof, prove } from '../../signature/directory.js';
import { signCall } from '../../signature/hub-call.js';
import { SKEW_SECONDS, toSeconds } from '../../signature/lifetimes.js';
import {
  CALL_PREFIX,
  type CallBody,
  type CallName,
  MAX_CALL_BYTES,
  parseBody,
  PROBLEM_PREFIX,
  PROOF_SECONDS,
  readBody,
} from './protocol.js';
import { type EdgeCredentials, membership, type Membership } from './record.js';

const CALL_MILLISECONDS = 10_000;
const NO_ANSWER = new UpstreamFailure(`no answer in ${CALL_MILLISECONDS / 1000} seconds`, true);

export type HubResponse =
  | { readonly outcome: 'accepted'; readonly membership: Membership }
  /** The hub answered 401 for this key. */
  | { readonly outcome: 'revoked'; readonly reason: string; readonly isFinal: boolean }
  /** Any other answer, or none. It has a `code` if the hub itself refused the call, and so changed nothing. */
  | { readonly outcome: 'failed'; readonly reason: string; readonly code?: string };

export interface CallContext {
  readonly settings: Pick<Settings, 'network' | 'limits'>;
  readonly now: () => number;
  readonly signal?: AbortSignal;
}

const accepted = membership.extend({ keyId: z.string() });
const problem = z.object({
  type: z.string().startsWith(PROBLEM_PREFIX),
  status: z.int(),
  detail: z.string(),
  keyId: z.string().optional(),
});

/** An edge's client for its hub. The address guard lets it reach any address: the operator named the hub. */
export class HubClient {
  constructor(
    private readonly edge: EdgeCredentials,
    private readonly context: CallContext,
  ) {}

  /** Dated a little back, so that a verifier with a slow clock does not find it in the future. */
  proof(): Proof {
    const created = toSeconds(this.context.now()) - SKEW_SECONDS;
    const scope = { authority: new URL(this.edge.hubUrl).host };
    return prove(this.edge.key, scope, { created, expires: created + PROOF_SECONDS });
  }

  /** Never rejects. */
  async call<Name extends CallName>(name: Name, content: CallBody<Name>): Promise<HubResponse> {
    const { settings, signal } = this.context;
    const target = parseTarget(this.edge.hubUrl + CALL_PREFIX + name) as Target;
    const cancellation = new Cancellation();
    const abort = (): void => cancellation.cancel(NO_ANSWER);
    const timer = setTimeout(abort, CALL_MILLISECONDS);
    signal?.addEventListener('abort', abort);
    let transport: Transport | undefined;
    try {
      const allowPrivate = [target.origin.hostname, '0.0.0.0/0', '::/0'];
      transport = new Transport({ limits: settings.limits, network: { ...settings.network, allowPrivate } });
      const request = this.#requestTo(target, JSON.stringify(content));
      const response = await transport.send(request, { kind: 'service', cancellation });
      if (response instanceof Refusal) return this.#unreachable(response);
      return this.#interpret(
        response.status,
        await readBody(Readable.from(response.body.peek(MAX_CALL_BYTES + 1))),
      );
    } catch (error) {
      return this.#unreachable(error);
    } finally {
      clearTimeout(timer);
      signal?.removeEventListener('abort', abort);
      transport?.close();
    }
  }

  #requestTo(target: Target, body: string): HttpRequest {
    const call = { method: 'POST', authority: target.origin.authority, path: target.path, body };
    const headers = {
      'User-Agent': `goodguest/${VERSION}`,
      'Content-Type': 'application/json',
      ...signCall(this.edge.key, call, toSeconds(this.context.now()), randomBytes(18).toString('base64url')),
    };
    return {
      method: call.method,
      target,
      headers: new HeaderList(Object.entries(headers).flat()),
      body: Buffer.from(body),
    };
  }

  #unreachable(failure: unknown): HubResponse {
    const detail = failure instanceof Refusal ? `. ${failure.detail}` : `: ${messageOf(failure)}.`;
    const cause = failure instanceof UpstreamFailure ? `: ${failure.cause}.` : detail;
    return { outcome: 'failed', reason: forTerminal(`Cannot reach the hub at ${this.edge.hubUrl}${cause}`) };
  }

  #interpret(status: number, body: Buffer | undefined): HubResponse {
    const { hubUrl, key } = this.edge;
    const answer = status === 200 ? parseBody(accepted, body) : undefined;
    if (answer?.keyId === key.id) return { outcome: 'accepted', membership: membership.parse(answer) };
    const refusal = parseBody(problem, body);
    if (!refusal || refusal.status !== status)
      return { outcome: 'failed', reason: `${hubUrl} answered ${status}, and not as a goodguest hub does.` };
    const reason = forTerminal(refusal.detail.slice(0, 500));
    const code = refusal.type.slice(PROBLEM_PREFIX.length);
    if (status !== 401 || refusal.keyId !== key.id) return { outcome: 'failed', reason, code };
    return { outcome: 'revoked', reason, isFinal: code !== 'unknown-key' };
  }
}
