import {
  CALL_PREFIX,
  type CallBody,
  type CallName,
  CALLS,
  hashToken,
  parseBody,
  PROOF_MARGIN_SECONDS,
  PROOF_SECONDS,
} from '../identity/enrolment/protocol.js';
import { isProved, type Proof } from '../signature/directory.js';
import { type Claim, isCallSigned } from '../signature/hub-call.js';
import { type PublicJwk, thumbprint } from '../signature/key.js';
import { formatSeconds, SIGNATURE_SECONDS, SKEW_SECONDS } from '../signature/lifetimes.js';
import type { Invitee } from './owner.js';
import { HubProblem } from './problem.js';
import { type Edge, isListed, MOST_EDGES, type Registry } from './registry.js';

export interface IncomingCall {
  readonly name: CallName;
  readonly claim: Claim;
  readonly body: Buffer;
  readonly now: number;
}

const FULL = `The hub's directory is full, at ${MOST_EDGES} keys; its owner can revoke one that is not in use.`;

export function jwkOf({ x }: Edge): PublicJwk {
  return { kty: 'OKP', crv: 'Ed25519', x };
}

/** Answers the calls of edges. Each is committed before its answer is given. */
export class CallDesk {
  readonly #authority: string;

  constructor(
    private readonly registry: Registry,
    private readonly url: string,
  ) {
    this.#authority = new URL(url).host;
  }

  answer(call: IncomingCall): Edge | HubProblem {
    const { name, claim, body, now } = call;
    const malformed = new HubProblem('bad-call', `The body is not that of a call to ${name}.`);
    if (name === 'enrol') {
      const content = parseBody(CALLS.enrol, body);
      return content ? this.#authenticated(call, content.key, () => this.#enrol(content, now)) : malformed;
    }
    const content = parseBody<CallBody<'standing'>>(CALLS[name], body);
    if (!content) return malformed;
    const { keyId } = claim;
    const known = this.registry.edge(keyId);
    if (!known) return new HubProblem('unknown-key', 'The hub has no record of this key.', { keyId });
    return this.#authenticated(call, jwkOf(known), (edge = known) => {
      if (name === 'standing') return this.#renew(edge, content, now);
      this.registry.revoke(keyId, 'The edge disconnected.', now);
      return edge;
    });
  }

  /** Does `work`, in one transaction, for a call that `key` signed, lately, and that has not been made before. */
  #authenticated(
    { name, claim, body, now }: IncomingCall,
    key: PublicJwk,
    work: (edge?: Edge) => Edge | HubProblem,
  ): Edge | HubProblem {
    const { keyId, created, nonce } = claim;
    const call = { method: 'POST', authority: this.#authority, path: CALL_PREFIX + name, body };
    if (thumbprint(key) !== keyId || !isCallSigned(key, call, claim)) {
      return new HubProblem(
        'bad-signature',
        `The call is not signed for this hub, whose address is ${this.url}.`,
      );
    }
    return this.registry.transaction(() => {
      const edge = this.registry.edge(keyId);
      // Before the clock is looked at: an edge must learn of its revocation whatever time it thinks it is.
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

  #enrol({ token, key, proof, uses }: CallBody<'enrol'>, now: number): Edge | HubProblem {
    const { registry } = this;
    const [keyId, tokenHash] = [thumbprint(key), hashToken(token)];
    registry.run('DELETE FROM invitations WHERE expiresAt <= ?', now);
    const [invitee] = registry.all<Invitee>('SELECT * FROM invitations WHERE tokenHash = ?', tokenHash);
    if (registry.edge(keyId)) return new HubProblem('key-enrolled', 'This key has been enrolled before.');
    if (!invitee) {
      return new HubProblem(
        'bad-invitation',
        "The token is wrong, used, expired or withdrawn; ask the hub's owner for a new one.",
      );
    }
    const fault = this.#faultIn(proof, key, now);
    if (fault) return fault;
    if (registry.listed(now).length >= MOST_EDGES) return new HubProblem('directory-full', FULL);
    registry.run('DELETE FROM invitations WHERE tokenHash = ?', tokenHash);
    registry.run(
      'INSERT INTO edges VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, NULL, NULL)',
      ...[keyId, key.x, invitee.organisation, invitee.member, uses.join(' '), now, now],
      ...[proof.created, proof.expires, proof.signature],
    );
    return registry.edge(keyId) as Edge;
  }

  #renew(edge: Edge, { proof, uses }: CallBody<'standing'>, now: number): Edge | HubProblem {
    const { registry } = this;
    const { keyId } = edge;
    registry.run(
      'UPDATE edges SET seenAt = ?, uses = ? WHERE keyId = ?',
      now,
      uses?.join(' ') ?? edge.uses,
      keyId,
    );
    if (!proof) return edge;
    const fault = this.#faultIn(proof, jwkOf(edge), now);
    if (fault) return fault;
    // A lapsed key gave up its place, which another may have taken.
    if (!isListed(edge, now) && registry.listed(now).length >= MOST_EDGES)
      return new HubProblem('directory-full', FULL);
    const sql = 'UPDATE edges SET proofCreated = ?, proofExpires = ?, proofSignature = ? WHERE keyId = ?';
    registry.run(sql, proof.created, proof.expires, proof.signature, keyId);
    return registry.edge(keyId) as Edge;
  }

  #faultIn(proof: Proof, key: PublicJwk, now: number): HubProblem | undefined {
    const bad = (fault: string): HubProblem => new HubProblem('bad-proof', `The directory proof ${fault}.`);
    if (proof.created > now + SKEW_SECONDS) return bad('is dated in the future');
    if (proof.expires - proof.created > PROOF_SECONDS) return bad('lasts more than a week');
    if (proof.expires - now < PROOF_MARGIN_SECONDS) return bad('expires too soon to be listed');
    if (!isProved(key, { authority: this.#authority }, proof))
      return bad(`is not this key's, for ${this.#authority}`);
    return undefined;
  }
}
