import { randomBytes } from 'node:crypto';
import { UsageError } from '../config/errors.js';
import { formatSeconds, toSeconds } from '../signature/lifetimes.js';
import { hashToken, PROOF_MARGIN_SECONDS } from '../identity/enrolment/protocol.js';
import { recordEvent } from './events.js';
import { type EdgeKey, type HubRegistry, isListed } from './registry.js';

// What a hub's owner can do. Whoever can write the state folder is an owner; there is no route for any of it.

export interface Invitee {
  readonly organisation: string;
  readonly member: string;
}

export type RevocationTarget = { readonly keyId: string } | Invitee | { readonly organisation: string };

export interface EdgeSummary extends Invitee {
  readonly keyId: string;
  /** The id of the key with which the edge enrolled. All its keys have the same. */
  readonly edgeId: string;
  readonly state: 'listed' | 'lapsed' | 'retired' | 'revoked';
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
export function invite(
  registry: HubRegistry,
  invitee: Invitee,
  expiresAt: number,
  reopen = false,
  now = toSeconds(Date.now()),
): string {
  // The prefix lets a secret scanner find a token, and keeps it from starting with "-".
  const token = `ggi_${randomBytes(32).toString('base64url')}`;
  registry.transaction(() => {
    const known = organisationNamed(registry, invitee.organisation);
    const isClosed = known !== undefined && known.closedAt !== null;
    if (isClosed && !reopen) {
      throw new UsageError(`The organisation ${known.name} is closed; add --reopen to open it again.`);
    }
    const organisation = known?.name ?? invitee.organisation;
    const member = memberNamed(registry, invitee) ?? invitee.member;
    const openOrganisation =
      'INSERT INTO organisations VALUES (?, NULL) ON CONFLICT DO UPDATE SET closedAt = NULL';
    const addMember = 'INSERT INTO members VALUES (?, ?, NULL) ON CONFLICT DO UPDATE SET removedAt = NULL';
    const addInvitation = 'INSERT INTO invitations VALUES (?, ?, ?, ?)';
    registry.run(openOrganisation, organisation);
    registry.run(addMember, organisation, member);
    registry.run(addInvitation, hashToken(token), organisation, member, expiresAt);
    const terms = { expiresAt: formatSeconds(expiresAt), ...(isClosed && { reopened: true as const }) };
    recordEvent(registry, { event: 'invite', organisation, member, ...terms }, now);
  });
  return token;
}

/** Revokes the edge that has or had a key, removes a member or closes an organisation. Returns the ids of the keys that this revoked. */
export function revoke(registry: HubRegistry, what: RevocationTarget, now: number, note?: string): string[] {
  return registry.transaction(() => {
    const [cause, edges] =
      'keyId' in what
        ? ["The hub's owner revoked this key", keysOfEdgeWith(registry, what.keyId)]
        : 'member' in what
          ? ['The member was removed from the organisation', removeMember(registry, what, now)]
          : ['The organisation was closed', closeOrganisation(registry, what.organisation, now)];
    const reason = note ? `${cause}: ${note}` : `${cause}.`;
    if (!('keyId' in what))
      recordEvent(registry, { event: 'member' in what ? 'remove' : 'close', ...what, reason }, now);
    const revoked = edges.filter(({ revokedAt }) => revokedAt === null);
    for (const { keyId, organisation, member } of revoked) {
      registry.revoke(keyId, reason, now);
      recordEvent(registry, { event: 'revoke', keyId, organisation, member, reason }, now);
    }
    return revoked.map(({ keyId }) => keyId);
  });
}

function stateOf(key: EdgeKey, now: number): EdgeSummary['state'] {
  if (key.revokedAt !== null) return key.isRetired ? 'retired' : 'revoked';
  return isListed(key, now) ? 'listed' : 'lapsed';
}

/** One entry for each key. */
export function listEdges(registry: HubRegistry, now: number): EdgeSummary[] {
  const byName = (a: string, b: string): number => a.localeCompare(b, 'en');
  const keys = registry
    .keys('TRUE')
    .sort((a, b) => byName(a.organisation, b.organisation) || byName(a.member, b.member));
  return keys.map((edge) => ({
    keyId: edge.keyId,
    edgeId: edge.edgeId,
    organisation: edge.organisation,
    member: edge.member,
    state: stateOf(edge, now),
    enrolledAt: edge.enrolledAt,
    seenAt: edge.seenAt,
    listedUntil: edge.revokedAt === null ? edge.proofExpires - PROOF_MARGIN_SECONDS : undefined,
    revokedAt: edge.revokedAt ?? undefined,
    reason: edge.isRetired ? undefined : (edge.reason ?? undefined),
  }));
}

export function listInvitations(registry: HubRegistry, now: number): (Invitee & { expiresAt: number })[] {
  const sql =
    'SELECT organisation, member, expiresAt FROM invitations WHERE expiresAt > ? ORDER BY expiresAt';
  return registry.all(sql, now);
}

function organisationNamed(registry: HubRegistry, name: string): Organisation | undefined {
  return registry.all<Organisation>('SELECT * FROM organisations WHERE name = ?', name)[0];
}

function memberNamed(registry: HubRegistry, { organisation, member }: Invitee): string | undefined {
  const sql = 'SELECT name FROM members WHERE organisation = ? AND name = ?';
  return registry.all<{ name: string }>(sql, organisation, member)[0]?.name;
}

function notFound(what: string): never {
  throw new UsageError(`This hub has no ${what}; "goodguest hub list" shows what it has.`);
}

function keysOfEdgeWith(registry: HubRegistry, keyId: string): EdgeKey[] {
  const { edgeId } = registry.key(keyId) ?? notFound(`key ${JSON.stringify(keyId)}`);
  return registry.keysOfEdge(edgeId);
}

function removeMember(registry: HubRegistry, invitee: Invitee, now: number): EdgeKey[] {
  const { organisation, member } = invitee;
  if (!memberNamed(registry, invitee)) notFound(`member ${member} of ${organisation}`);
  const sql = 'UPDATE members SET removedAt = coalesce(removedAt, ?) WHERE organisation = ? AND name = ?';
  registry.run(sql, now, organisation, member);
  registry.run('DELETE FROM invitations WHERE organisation = ? AND member = ?', organisation, member);
  return registry.keys('organisation = ? AND member = ?', organisation, member);
}

function closeOrganisation(registry: HubRegistry, name: string, now: number): EdgeKey[] {
  if (!organisationNamed(registry, name)) notFound(`organisation ${name}`);
  registry.run('UPDATE organisations SET closedAt = coalesce(closedAt, ?) WHERE name = ?', now, name);
  registry.run('DELETE FROM invitations WHERE organisation = ?', name);
  return registry.keys('organisation = ?', name);
}
