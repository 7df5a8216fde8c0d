import { randomBytes } from 'node:crypto';
import { UsageError } from '../config/usage-error.js';
import { hashToken, PROOF_MARGIN_SECONDS } from '../identity/enrolment/protocol.js';
import { type Edge, isListed, type Registry } from './registry.js';

// What a hub's owner can do. Whoever can write the state folder is an owner; there is no route for any of it.

export interface Invitee {
  readonly organisation: string;
  readonly member: string;
}

export type Revocable = { readonly keyId: string } | Invitee | { readonly organisation: string };

export interface EdgeSummary extends Invitee {
  readonly keyId: string;
  readonly state: 'listed' | 'lapsed' | 'revoked';
  readonly enrolledAt: number;
  readonly seenAt: number;
  /** Unless the proof is renewed. */
  readonly listedUntil: number | undefined;
  readonly revokedAt: number | undefined;
  readonly reason: string | undefined;
}

interface Organisation {
  readonly name: string;
  readonly closedAt: number | null;
}

/** Makes the organisation and the member if they are new, and returns the token, which is not kept. */
export function invite(registry: Registry, invitee: Invitee, expiresAt: number, reopen = false): string {
  // The prefix lets a secret scanner find a token, and keeps it from starting with "-".
  const token = `ggi_${randomBytes(32).toString('base64url')}`;
  registry.transaction(() => {
    const known = organisationNamed(registry, invitee.organisation);
    if (known && known.closedAt !== null && !reopen) {
      throw new UsageError(`The organisation ${known.name} is closed; add --reopen to open it again.`);
    }
    const organisation = known?.name ?? invitee.organisation;
    const member = memberNamed(registry, invitee) ?? invitee.member;
    registry.run(
      'INSERT INTO organisations VALUES (?, NULL) ON CONFLICT DO UPDATE SET closedAt = NULL',
      organisation,
    );
    registry.run(
      'INSERT INTO members VALUES (?, ?, NULL) ON CONFLICT DO UPDATE SET removedAt = NULL',
      organisation,
      member,
    );
    registry.run(
      'INSERT INTO invitations VALUES (?, ?, ?, ?)',
      hashToken(token),
      organisation,
      member,
      expiresAt,
    );
  });
  return token;
}

/** Revokes a key, removes a member or closes an organisation. Returns the ids of the keys that this revoked. */
export function revoke(registry: Registry, what: Revocable, now: number, note?: string): string[] {
  return registry.transaction(() => {
    const [cause, edges] =
      'keyId' in what
        ? ["The hub's owner revoked this key", [knownEdge(registry, what.keyId)]]
        : 'member' in what
          ? ['The member was removed from the organisation', removeMember(registry, what, now)]
          : ['The organisation was closed', closeOrganisation(registry, what.organisation, now)];
    const keyIds = edges.filter(({ revokedAt }) => revokedAt === null).map(({ keyId }) => keyId);
    for (const keyId of keyIds) registry.revoke(keyId, note ? `${cause}: ${note}` : `${cause}.`, now);
    return keyIds;
  });
}

export function listEdges(registry: Registry, now: number): EdgeSummary[] {
  return registry.all<Edge>('SELECT * FROM edges ORDER BY organisation, member, rowid').map((edge) => ({
    keyId: edge.keyId,
    organisation: edge.organisation,
    member: edge.member,
    state: edge.revokedAt !== null ? 'revoked' : isListed(edge, now) ? 'listed' : 'lapsed',
    enrolledAt: edge.enrolledAt,
    seenAt: edge.seenAt,
    listedUntil: edge.revokedAt === null ? edge.proofExpires - PROOF_MARGIN_SECONDS : undefined,
    revokedAt: edge.revokedAt ?? undefined,
    reason: edge.reason ?? undefined,
  }));
}

export function listInvitations(registry: Registry, now: number): (Invitee & { expiresAt: number })[] {
  return registry.all(
    'SELECT organisation, member, expiresAt FROM invitations WHERE expiresAt > ? ORDER BY expiresAt',
    now,
  );
}

function organisationNamed(registry: Registry, name: string): Organisation | undefined {
  return registry.all<Organisation>('SELECT * FROM organisations WHERE name = ?', name)[0];
}

function memberNamed(registry: Registry, { organisation, member }: Invitee): string | undefined {
  const sql = 'SELECT name FROM members WHERE organisation = ? AND name = ?';
  return registry.all<{ name: string }>(sql, organisation, member)[0]?.name;
}

function unknown(what: string): never {
  throw new UsageError(`This hub has no ${what}; "goodguest hub list" shows what it has.`);
}

function knownEdge(registry: Registry, keyId: string): Edge {
  return registry.edge(keyId) ?? unknown(`key ${JSON.stringify(keyId)}`);
}

function removeMember(registry: Registry, invitee: Invitee, now: number): Edge[] {
  const { organisation, member } = invitee;
  if (!memberNamed(registry, invitee)) unknown(`member ${member} of ${organisation}`);
  const sql = 'UPDATE members SET removedAt = coalesce(removedAt, ?) WHERE organisation = ? AND name = ?';
  registry.run(sql, now, organisation, member);
  registry.run('DELETE FROM invitations WHERE organisation = ? AND member = ?', organisation, member);
  return registry.all('SELECT * FROM edges WHERE organisation = ? AND member = ?', organisation, member);
}

function closeOrganisation(registry: Registry, name: string, now: number): Edge[] {
  if (!organisationNamed(registry, name)) unknown(`organisation ${name}`);
  registry.run('UPDATE organisations SET closedAt = coalesce(closedAt, ?) WHERE name = ?', now, name);
  registry.run('DELETE FROM invitations WHERE organisation = ?', name);
  return registry.all('SELECT * FROM edges WHERE organisation = ?', name);
}
