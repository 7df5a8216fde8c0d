import { join } from 'node:path';
import * as z from 'zod';
import { parsePublishedOrigin } from '../../config/hosts.js';
import { storedKey, storedRing } from '../keys/formats.js';
import { fixedRing, type KeyRing, signingAt } from '../keys/ring.js';
import { StateFile } from '../../store/state-file.js';

/** The hub's answer to an edge that is enrolled. */
export const membership = z.object({
  organisation: z.string().max(256),
  member: z.string().max(256),
  /** The name that all the hub's edges go by. */
  productToken: z.string().regex(/^[\w-]{1,64}$/),
  proofExpires: z.int().min(0).max(1e11),
});

const applicant = z.object({
  hubUrl: z.string().refine((url) => parsePublishedOrigin(url) === url),
  key: storedKey,
});

const enrolment = applicant.extend({
  ...membership.shape,
  /** A hash of the token, to recognise a second run of the same `connect`. */
  invitation: z.string(),
  /** A revocation is final unless the hub did not know the key, as when it starts on the wrong folder. */
  revoked: z.object({ reason: z.string(), isFinal: z.boolean() }).optional(),
  // The rest is there only during a rotation.
  /** A new key that the hub has not confirmed. It does not sign. */
  offered: storedKey.optional(),
  /** The keys that the hub lists. `key` is the one that was signing when the record was written. */
  ring: storedRing.optional(),
  /** The ids of deleted keys that the hub has yet to unlist. */
  retired: z.array(z.string()).optional(),
});

export type Membership = z.output<typeof membership>;
/** All that it takes to call a hub. */
export type EdgeCredentials = z.output<typeof applicant>;
export type Enrolment = z.output<typeof enrolment>;

export function ringOf({ key, ring }: Enrolment): KeyRing {
  return ring ?? fixedRing([key]);
}

/** An edge calls its hub with the key that signs its requests. */
export function credentialsAt(enrolment: Enrolment, now: number): EdgeCredentials {
  return { hubUrl: enrolment.hubUrl, key: signingAt(ringOf(enrolment), now).key };
}

/** An edge's key may change, but the invitation with which it enrolled does not. */
export function isSameEdge(one: Enrolment, other: Enrolment): boolean {
  return one.hubUrl === other.hubUrl && one.invitation === other.invitation;
}

export function enrolmentFile(stateDir: string): StateFile<Enrolment> {
  const remedy = 'restore it from a backup, or run "goodguest disconnect --force" and connect again';
  return new StateFile(join(stateDir, 'enrolment.json'), enrolment, remedy);
}

/** Holds the key from before it is offered until the hub's answer is recorded, so that no enrolled key is lost. */
export function applicationFile(stateDir: string): StateFile<EdgeCredentials> {
  return new StateFile(join(stateDir, 'application.json'), applicant, 'delete it and connect again');
}
