import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import * as z from 'zod';
import { formatAddress } from '../../config/hosts.js';
import type { Settings } from '../../config/schema.js';
import { messageOf } from '../../config/usage-error.js';
import { VERSION } from '../../config/version.js';
import { forTerminal } from '../../refusal/escape.js';
import { type Proof, prove } from '../../signature/directory.js';
import { signCall } from '../../signature/hub-call.js';
import { SKEW_SECONDS, toSeconds } from '../../signature/lifetimes.js';
import { parseTarget, type Target } from '../../terms/path/target.js';
import {
  CALL_PREFIX,
  type CallBody,
  type CallName,
  parseBody,
  PROBLEM_PREFIX,
  PROOF_SECONDS,
  readBody,
} from './protocol.js';
import { type Applicant, type Membership, membership } from './record.js';

const CALL_MILLISECONDS = 10_000;

export type Answer =
  | { readonly outcome: 'accepted'; readonly membership: Membership }
  /** The hub's own 401, about this very key. */
  | { readonly outcome: 'revoked'; readonly reason: string; readonly isFinal: boolean }
  /** Anything else, from the hub or from something in front of it. It says nothing of the key. */
  | { readonly outcome: 'failed'; readonly reason: string };

export interface CallContext {
  readonly connectTo: Settings['network']['connectTo'];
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

/** An edge's line to its hub. It does not go through the address guard: the operator named the hub. */
export class HubClient {
  constructor(
    private readonly edge: Applicant,
    private readonly context: CallContext,
  ) {}

  /** Dated a little back, so that a verifier with a slow clock does not find it in the future. */
  proof(): Proof {
    const created = toSeconds(this.context.now()) - SKEW_SECONDS;
    const scope = { authority: new URL(this.edge.hubUrl).host };
    return prove(this.edge.key, scope, { created, expires: created + PROOF_SECONDS });
  }

  /** Never rejects. */
  async call<Name extends CallName>(name: Name, content: CallBody<Name>): Promise<Answer> {
    const { hubUrl } = this.edge;
    const stop = new AbortController();
    const abort = (): void => stop.abort();
    const timer = setTimeout(abort, CALL_MILLISECONDS);
    this.context.signal?.addEventListener('abort', abort);
    try {
      const target = parseTarget(hubUrl + CALL_PREFIX + name) as Target;
      const response = await this.#send(target, JSON.stringify(content), stop.signal);
      const body = await readBody(response);
      response.destroy();
      return this.#interpret(response.statusCode, body);
    } catch (error) {
      const cause = stop.signal.aborted
        ? `no answer in ${CALL_MILLISECONDS / 1000} seconds`
        : messageOf(error).trim() || (error as NodeJS.ErrnoException).code;
      return { outcome: 'failed', reason: forTerminal(`Cannot reach the hub at ${hubUrl}: ${cause}.`) };
    } finally {
      clearTimeout(timer);
      this.context.signal?.removeEventListener('abort', abort);
    }
  }

  async #send({ origin, path }: Target, body: string, signal: AbortSignal): Promise<IncomingMessage> {
    const { connectTo, now } = this.context;
    const call = { method: 'POST', authority: origin.authority, path, body };
    const headers = {
      Host: origin.authority,
      'User-Agent': `goodguest/${VERSION}`,
      'Content-Type': 'application/json',
      ...signCall(this.edge.key, call, toSeconds(now()), randomBytes(18).toString('base64url')),
    };
    const named = { host: origin.hostname, port: origin.port };
    const address = connectTo[formatAddress(named)] ?? named;
    const options = { ...address, method: call.method, path, headers, signal, agent: false };
    const request = (origin.secure ? https : http).request(options).end(body);
    // Once there is a response, a fault is reported through that.
    request.on('error', () => {});
    const [response] = (await once(request, 'response')) as [IncomingMessage];
    return response;
  }

  #interpret(status: number | undefined, body: Buffer | undefined): Answer {
    const { hubUrl, key } = this.edge;
    const answer = status === 200 ? parseBody(accepted, body) : undefined;
    if (answer?.keyId === key.id) return { outcome: 'accepted', membership: membership.parse(answer) };
    const refusal = parseBody(problem, body);
    if (!refusal || refusal.status !== status) {
      return { outcome: 'failed', reason: `${hubUrl} answered ${status}, and not as a goodguest hub does.` };
    }
    const reason = forTerminal(refusal.detail.slice(0, 500));
    if (status !== 401 || refusal.keyId !== key.id) return { outcome: 'failed', reason };
    return { outcome: 'revoked', reason, isFinal: refusal.type !== `${PROBLEM_PREFIX}unknown-key` };
  }
}
