import type { ServerResponse } from 'node:http';
import { isProved, type Proof } from '../signature/directory.js';
import { type CallSignature, isCallSigned } from '../signature/hub-call.js';
import { type PublicJwk, thumbprint } from '../signature/key.js';
import { formatSeconds, SIGNATURE_SECONDS, SKEW_SECONDS } from '../signature/lifetimes.js';
import {
  CALL_PREFIX,
  type CallBody,
  type CallName,
  CALLS,
  hashToken,
  parseBody,
  PROBLEM_PREFIX,
  PROBLEM_STATUS,
  type ProblemCode,
  PROOF_MARGIN_SECONDS,
  PROOF_SECONDS,
} from '../identity/enrolment/protocol.js';
import { type HubEvent, recordEvent } from './events.js';
import type { Invitee } from './owner.js';
import { type EdgeKey, type HubRegistry, isListed, MAX_EDGES, MAX_LISTED_KEYS } from './registry.js';

/** The hub's rejection of a call. It is returned, never thrown. */
export class HubProblem {
  constructor(
    readonly code: ProblemCode,
    readonly detail: string,
    /** `keyId` names the key that a 401 is about. */
    readonly extra: { readonly keyId?: string; readonly retryAfter?: number } = {},
  ) {}

  /** As RFC 9457 problem details. */
  send(response: ServerResponse): void {
    const { code, detail, extra } = this;
    const status = PROBLEM_STATUS[code];
    response
      .writeHead(status, {
        'Content-Type': 'application/problem+json',
        'Cache-Control': 'no-store',
        ...(status === 401 && { 'WWW-Authenticate': 'Signature realm="goodguest hub"' }),
        ...(extra.retryAfter && { 'Retry-After': extra.retryAfter }),
        // What is left of the body is never read.
        ...(code === 'too-large' && { Connection: 'close' }),
      })
      .end(JSON.stringify({ type: PROBLEM_PREFIX + code, code, status, detail, ...extra }));
  }
}

export interface IncomingCall {
  readonly name: CallName;
  readonly callSignature: CallSignature;
  readonly body: Buffer;
  readonly now: number;
}

/** Enough to rotate again during a rotation, and too few for one edge to take every spare place. */
const MAX_KEYS_PER_EDGE = 3;

const REPLACED = "The edge replaced this key with another; if you did not, have the hub's owner revoke it.";
const KEY_ENROLLED = new HubProblem('key-enrolled', 'This key has been enrolled before.');

export function jwkOf({ x }: EdgeKey): PublicJwk {
  return { kty: 'OKP', crv: 'Ed25519', x };
}

/** Answers the calls of edges. Each is committed before its answer is given. */
export class CallHandler {
  readonly #authority: string;

  constructor(
    private readonly registry: HubRegistry,
    private readonly url: string,
  ) {
    this.#authority = new URL(url).host;
  }

  answer(call: IncomingCall): EdgeKey | HubProblem {
    const { name, callSignature, body, now } = call;
    const malformed = new HubProblem('bad-call', `The body is not that of a call to ${name}.`);
    if (name === 'enrol') {
      const content = parseBody(CALLS.enrol, body);
      return content ? this.#authenticated(call, content.key, () => this.#enrol(content, now)) : malformed;
    }
    const content = parseBody<CallBody<'standing'> & CallBody<'rotate'>>(CALLS[name], body);
    if (!content) return malformed;
    const { keyId } = callSignature;
    const known = this.registry.key(keyId);
    if (!known) return new HubProblem('unknown-key', 'The hub has no record of this key.', { keyId });
    return this.#authenticated(call, jwkOf(known), (edge = known) => {
      if (name === 'standing') return this.#renew(edge, content, now);
      return name === 'rotate' ? this.#rotate(edge, content, now) : this.#disconnect(edge, now);
    });
  }

  /** Does `work` in one transaction, if `key` signed the call and it is neither stale nor a replay. */
  #authenticated(
    { name, callSignature, body, now }: IncomingCall,
    key: PublicJwk,
    work: (edge?: EdgeKey) => EdgeKey | HubProblem,
  ): EdgeKey | HubProblem {
    const { keyId, created, nonce } = callSignature;
    const call = { method: 'POST', authority: this.#authority, path: CALL_PREFIX + name, body };
    if (thumbprint(key) !== keyId || !isCallSigned(key, call, callSignature)) {
      return new HubProblem(
        'bad-signature',
        `The call is not signed for this hub, whose address is ${this.url}.`,
      );
    }
    return this.registry.transaction(() => {
      const edge = this.registry.key(keyId);
      // This comes before the time check, so that an edge with a wrong clock still learns of its revocation.
      if (name !== 'enrol' && edge?.reason) return new HubProblem('revoked', edge.reason, { keyId });
      if (created > now + SKEW_SECONDS || created < now - SIGNATURE_SECONDS) {
        return new HubProblem(
          'wrong-clock',
          `The edge's clock is off: the hub's says ${formatSeconds(now)}.`,
        );
      }
      this.registry.run('DELETE FROM nonces WHERE expiresAt < ?', now);
      const spend = 'INSERT OR IGNORE INTO nonces VALUES (?, ?, ?)';
      const isFresh = this.registry.run(spend, keyId, nonce, created + SIGNATURE_SECONDS) === 1;
      return isFresh ? work(edge) : new HubProblem('replayed', 'This call has been made before.');
    });
  }

  #enrol({ token, key, proof, uses }: CallBody<'enrol'>, now: number): EdgeKey | HubProblem {
    const { registry } = this;
    const [keyId, tokenHash] = [thumbprint(key), hashToken(token)];
    registry.run('DELETE FROM invitations WHERE expiresAt <= ?', now);
    const [invitee] = registry.all<Invitee>('SELECT * FROM invitations WHERE tokenHash = ?', tokenHash);
    if (registry.key(keyId)) return KEY_ENROLLED;
    if (!invitee) {
      return new HubProblem(
        'bad-invitation',
        "The token is wrong, used, expired or withdrawn; ask the hub's owner for a new one.",
      );
    }
    const fault = this.#checkProof(proof, key, now) ?? this.#checkRoom(keyId, now);
    if (fault) return fault;
    registry.run('DELETE FROM invitations WHERE tokenHash = ?', tokenHash);
    this.#insert(key, proof, { ...invitee, edgeId: keyId, uses: uses.join(' ') }, now);
    this.#record('enrol', { ...invitee, keyId }, now);
    return registry.key(keyId) as EdgeKey;
  }

  /** Adding and retiring are both idempotent, since an edge repeats a call whose answer it did not get. */
  #rotate(caller: EdgeKey, { add, retire = [] }: CallBody<'rotate'>, now: number): EdgeKey | HubProblem {
    const { registry } = this;
    // The caller's own key stays, so an edge always has one.
    const others = registry.keysOfEdge(caller.edgeId).filter(({ keyId }) => keyId !== caller.keyId);
    for (const old of others.filter(({ keyId }) => retire.includes(keyId))) {
      registry.revoke(old.keyId, REPLACED, now);
      registry.run('UPDATE edges SET isRetired = 1 WHERE keyId = ?', old.keyId);
      this.#record('retire', old, now, caller.keyId);
    }
    if (!add) return caller;

    const keyId = thumbprint(add.key);
    const known = registry.key(keyId);
    if (known && (known.edgeId !== caller.edgeId || known.revokedAt !== null)) return KEY_ENROLLED;
    if (known) {
      const renewed = this.#renew(known, { proof: add.proof }, now);
      return renewed instanceof HubProblem ? renewed : caller;
    }
    const fault = this.#checkProof(add.proof, add.key, now) ?? this.#checkRoom(caller.edgeId, now);
    if (fault) return fault;
    this.#insert(add.key, add.proof, caller, now);
    this.#record('rotate', { ...caller, keyId }, now, caller.keyId);
    return caller;
  }

  #disconnect(caller: EdgeKey, now: number): EdgeKey {
    for (const key of this.registry.keysOfEdge(caller.edgeId)) {
      this.registry.revoke(key.keyId, 'The edge disconnected.', now);
      this.#record('disconnect', key, now);
    }
    return caller;
  }

  #renew(edge: EdgeKey, { proof, uses }: CallBody<'standing'>, now: number): EdgeKey | HubProblem {
    const { registry } = this;
    const { keyId } = edge;
    const markSeen = 'UPDATE edges SET seenAt = ?, uses = ? WHERE keyId = ?';
    registry.run(markSeen, now, uses?.join(' ') ?? edge.uses, keyId);
    if (!proof) return edge;
    // A key whose proof lapsed left the directory, which may have filled since.
    const fault =
      this.#checkProof(proof, jwkOf(edge), now) ??
      (isListed(edge, now) ? undefined : this.#checkRoom(edge.edgeId, now));
    if (fault) return fault;
    const sql = 'UPDATE edges SET proofCreated = ?, proofExpires = ?, proofSignature = ? WHERE keyId = ?';
    registry.run(sql, proof.created, proof.expires, proof.signature, keyId);
    return registry.key(keyId) as EdgeKey;
  }

  #insert(
    key: PublicJwk,
    proof: Proof,
    holder: Invitee & Pick<EdgeKey, 'edgeId' | 'uses'>,
    now: number,
  ): void {
    this.registry.run(
      'INSERT INTO edges VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, NULL, NULL, ?, 0)',
      ...[thumbprint(key), key.x, holder.organisation, holder.member, holder.uses, now, now],
      ...[proof.created, proof.expires, proof.signature, holder.edgeId],
    );
  }

  #record(
    event: HubEvent['event'],
    { keyId, organisation, member }: Invitee & { readonly keyId: string },
    now: number,
    signedBy?: string,
  ): void {
    recordEvent(this.registry, { event, keyId, organisation, member, signedBy }, now);
  }

  /** Whether the directory can take one more key of this edge. */
  #checkRoom(edgeId: string, now: number): HubProblem | undefined {
    const full = (detail: string): HubProblem => new HubProblem('directory-full', detail);
    const owners = this.registry.listed(now).map((key) => key.edgeId);
    const own = owners.filter((owner) => owner === edgeId).length;
    if (own === 0 && new Set(owners).size >= MAX_EDGES)
      return full(
        `The hub's directory is full, at ${MAX_EDGES} edges; its owner can revoke one that is not in use.`,
      );
    if (own >= MAX_KEYS_PER_EDGE)
      return full(`This edge has ${own} keys listed, which is the limit; wait for one to retire.`);
    if (owners.length >= MAX_LISTED_KEYS)
      return full(
        `The hub's directory is full, at ${MAX_LISTED_KEYS} keys; wait for other edges to finish rotating.`,
      );
    return undefined;
  }

  #checkProof(proof: Proof, key: PublicJwk, now: number): HubProblem | undefined {
    const bad = (fault: string): HubProblem => new HubProblem('bad-proof', `The directory proof ${fault}.`);
    if (proof.created > now + SKEW_SECONDS) return bad('is dated in the future');
    if (proof.expires - proof.created > PROOF_SECONDS) return bad('lasts more than a week');
    if (proof.expires - now < PROOF_MARGIN_SECONDS) return bad('expires too soon to be listed');
    if (!isProved(key, { authority: this.#authority }, proof))
      return bad(`is not this key's, for ${this.#authority}`);
    return undefined;
  }
}
