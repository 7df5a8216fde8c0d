import { join, resolve } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import * as z from 'zod';
import type { DirectoryEntry } from '../../signature/directory.js';
import { publicJwk } from './formats.js';
import { type KeyRing, listedUntil, notBeforeOf, type RingKey } from './ring.js';
import { StateFile } from '../../store/state-file.js';

const archivedKey = z.object({
  jwk: publicJwk,
  notBefore: z.int().optional(),
  /** When it left the directory. */
  expires: z.int().optional(),
  /** The operator's key file that held it. */
  keyFile: z.string().optional(),
});

type ArchivedKey = z.output<typeof archivedKey>;
/** By `x`, oldest first. */
type ArchivedKeys = Map<string, ArchivedKey>;

/**
 * The public half of every key that this state folder has used: `public-keys.json`. With it an old request
 * can be verified after its key is gone. Times are in seconds.
 */
export class KeyArchive {
  readonly #file: StateFile<{ keys: ArchivedKey[] }>;

  constructor(stateDir: string) {
    const remedy = 'restore it from a backup, or delete it and lose the record of former keys';
    const schema = z.object({ keys: z.array(archivedKey) });
    this.#file = new StateFile(join(stateDir, 'public-keys.json'), schema, remedy);
  }

  /** Adds the keys that are new to it. */
  keep(ring: KeyRing): void {
    this.#change((keys) => {
      for (const entry of ring) keys.set(entry.key.jwk.x, archived(keys, entry));
    });
  }

  /** Adds the keys of an operator's file, and sets an expiry on those that are no longer in it. */
  keepKeyFile(path: string, ring: KeyRing, now: number): void {
    const keyFile = resolve(path);
    this.#change((keys) => {
      for (const [x, key] of keys) if (key.keyFile === keyFile) keys.set(x, { expires: now, ...key });
      // Another replica may have signed with such a key long before this one saw it, so it gets no `notBefore`.
      for (const { key } of ring) keys.set(key.jwk.x, { jwk: key.jwk, keyFile });
    });
  }

  /** Sets an expiry on the keys of `before` that `after` lacks. Call it before their private halves are deleted. */
  end(before: KeyRing, after: KeyRing, now: number): void {
    const gone = before.filter((entry) => !after.some(({ key }) => key.id === entry.key.id));
    this.#change((keys) => {
      for (const entry of gone) {
        const key = archived(keys, entry);
        // An earlier expiry is kept, unless the key was imported again after it.
        const hasEnded = key.expires !== undefined && key.expires > (entry.addedAt ?? 0);
        if (!hasEnded) keys.set(key.jwk.x, { ...key, expires: Math.min(listedUntil(before, entry), now) });
      }
    });
  }

  /** Every key, with the time for which it was listed. For a key in `rings`, the expiry comes from its ring. */
  all(rings: readonly KeyRing[]): DirectoryEntry[] {
    const keys = byX(this.#file.read()?.keys);
    for (const ring of rings) {
      for (const entry of ring) {
        const until = listedUntil(ring, entry);
        const expires = until === Infinity ? undefined : until;
        keys.set(entry.key.jwk.x, { ...archived(keys, entry), expires });
      }
    }
    return [...keys.values()];
  }

  /** Takes the lock only if there is something to write, which at most starts there is not. */
  #change(work: (keys: ArchivedKeys) => void): void {
    const changed = (stored: ArchivedKey[] = []): ArchivedKey[] => {
      const keys = byX(stored);
      work(keys);
      return [...keys.values()];
    };
    const stored = this.#file.read()?.keys ?? [];
    if (isDeepStrictEqual(changed(stored), stored)) return;
    this.#file.update((current) => ({ keys: changed(current?.keys) }));
  }
}

function byX(keys: readonly ArchivedKey[] = []): ArchivedKeys {
  return new Map(keys.map((key) => [key.jwk.x, key]));
}

function archived(keys: ArchivedKeys, entry: RingKey): ArchivedKey {
  const { jwk } = entry.key;
  return keys.get(jwk.x) ?? { jwk, notBefore: notBeforeOf(entry) };
}
