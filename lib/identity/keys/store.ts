import { join } from 'node:path';
import * as z from 'zod';
import { UsageError } from '../../config/errors.js';
import { generateKey, type SigningKey } from '../../signature/key.js';
import { KeyArchive } from './archive.js';
import { storedRing } from './formats.js';
import { type KeyRing, withKey, withoutKey, withSchedule } from './ring.js';
import { StateFile } from '../../store/state-file.js';

const schema = z.object({
  keys: storedRing,
  revoked: z.array(z.object({ keyId: z.string(), revokedAt: z.int() })).readonly(),
});

export type StoredKeys = z.output<typeof schema>;

function startedWith(key: SigningKey, now: number): StoredKeys {
  return { keys: [{ key, addedAt: now, signsFrom: now }], revoked: [] };
}

/** A standalone proxy's own keys: `keys.json` in the state folder. Times are in seconds. */
export class KeyStore {
  readonly #file: StateFile<StoredKeys>;
  readonly #archive: KeyArchive;

  constructor(stateDir: string) {
    this.#archive = new KeyArchive(stateDir);
    const remedy = 'restore it from a backup, or delete it to start again with a new key';
    this.#file = new StateFile(join(stateDir, 'keys.json'), schema, remedy);
  }

  /** `undefined` if no key has been made. */
  read(): StoredKeys | undefined {
    return this.#file.read();
  }

  /** Makes the first key if there is no file. Of several processes that start at once, only one does. */
  open(now: number): StoredKeys {
    return this.#file.read() ?? this.#file.update((stored) => stored ?? startedWith(generateKey(), now));
  }

  /** For a proxy that has read the file before, and must not take its loss for a first start. */
  reread(): StoredKeys {
    const stored = this.#file.read();
    if (!stored)
      throw new UsageError(`${this.#file.path} has gone; restore it, or restart to make a new key.`);
    return stored;
  }

  /** The key signs after `wait` seconds, or at once if it is the first. With `Infinity` it waits for `schedule`. */
  add(key: SigningKey, now: number, wait: number): KeyRing {
    return this.#file.update((stored) => {
      if (!stored) return startedWith(key, now);
      if (stored.revoked.some(({ keyId }) => keyId === key.id)) {
        throw new UsageError(`The key ${key.id} was revoked, and cannot be used again.`);
      }
      const keys = withKey(stored.keys, key, now, wait);
      this.#archive.end(stored.keys, keys, now);
      return { ...stored, keys };
    }).keys;
  }

  /** Takes the ids of the keys that sites can find now. */
  schedule(liveIds: readonly string[], now: number, wait: number): void {
    if (!this.read()?.keys.some(({ signsFrom }) => signsFrom > now)) return;
    this.#file.update(
      (stored) => stored && { ...stored, keys: withSchedule(stored.keys, liveIds, now, wait) },
    );
  }

  /** Deletes the private half, and keeps the public one. */
  revoke(keyId: string, now: number): KeyRing {
    return this.#file.update((stored) => {
      if (stored?.revoked.some((entry) => entry.keyId === keyId)) return stored;
      if (!stored?.keys.some(({ key }) => key.id === keyId)) {
        throw new UsageError(
          `There is no key ${JSON.stringify(keyId)}; "goodguest keys list" shows the ids.`,
        );
      }
      const keys = withoutKey(stored.keys, keyId, now);
      this.#archive.end(stored.keys, keys, now);
      return { keys, revoked: [...stored.revoked, { keyId, revokedAt: now }] };
    }).keys;
  }
}
