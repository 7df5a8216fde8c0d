import type { Settings } from '../config/schema.js';
import { readTextFile } from '../config/text-file.js';
import type { DirectoryEntry } from '../signature/directory.js';
import { type Enrolment, enrolmentFile, ringOf } from './enrolment/record.js';
import { KeyArchive } from './keys/archive.js';
import { parseKeyFile, readKeyFile } from './keys/formats.js';
import { fixedRing, type KeyRing } from './keys/ring.js';
import type { StateFile } from '../store/state-file.js';
import { KeyStore } from './keys/store.js';

export interface Credentials {
  readonly ring: KeyRing;
  /** Absent for a standalone proxy. */
  readonly enrolment: Enrolment | undefined;
}

/** Finds the keys in force: the enrolment's, else those of `identity.keyFile`, else the proxy's own. */
export class CredentialReader {
  readonly enrolments: StateFile<Enrolment>;
  readonly #store: KeyStore;
  #hasOpenedStore = false;
  #keyFile: { readonly text: string; readonly ring: KeyRing } | undefined;

  constructor(stateDir: string) {
    this.enrolments = enrolmentFile(stateDir);
    this.#store = new KeyStore(stateDir);
  }

  /** Parses only what has changed, so it is cheap to call often. Throws a UsageError for a file that cannot be used. */
  read(keyFile: string | undefined, now: number): Credentials {
    const enrolment = this.enrolments.read();
    if (enrolment) return { enrolment, ring: ringOf(enrolment) };
    return { enrolment, ring: keyFile === undefined ? this.#ownRing(now) : this.#ringIn(keyFile) };
  }

  #ownRing(now: number): KeyRing {
    const { keys } = this.#hasOpenedStore ? this.#store.reread() : this.#store.open(now);
    this.#hasOpenedStore = true;
    return keys;
  }

  #ringIn(path: string): KeyRing {
    const text = readTextFile(path, 'the key file');
    if (this.#keyFile?.text !== text) this.#keyFile = { text, ring: fixedRing(parseKeyFile(text, path)) };
    return this.#keyFile.ring;
  }
}

/** Archives the public halves of the keys in force, so that they outlast whatever becomes of their files. */
export function archiveKeys(
  { stateDir, identity }: Settings,
  { ring, enrolment }: Credentials,
  now: number,
): void {
  const archive = new KeyArchive(stateDir);
  if (enrolment?.revoked?.isFinal) archive.end(ring, [], now);
  else if (enrolment || identity.keyFile === undefined) archive.keep(ring);
  else archive.keepKeyFile(identity.keyFile, ring, now);
}

/** The public half of every key, past or present, of a state folder and its key file. It makes no key. */
export function publicKeysOf(settings: Settings, now: number): DirectoryEntry[] {
  const { stateDir, identity } = settings;
  const enrolment = enrolmentFile(stateDir).read();
  const fromFile = enrolment || identity.keyFile === undefined ? undefined : readKeyFile(identity.keyFile);
  const ring = enrolment ? ringOf(enrolment) : fromFile && fixedRing(fromFile);
  if (ring) archiveKeys(settings, { ring, enrolment }, now);
  const rings = [new KeyStore(stateDir).read()?.keys, enrolment?.revoked?.isFinal ? undefined : ring];
  return new KeyArchive(stateDir).all(rings.filter((each) => each !== undefined));
}

/**
 * An enrolled edge goes by its hub's name, in `User-Agent` and in robots.txt alike.
 * Pass settings through this before anything reads `identity.productToken`.
 */
export function withHubName(settings: Settings): Settings {
  const productToken = enrolmentFile(settings.stateDir).read()?.productToken;
  return productToken ? { ...settings, identity: { ...settings.identity, productToken } } : settings;
}
