import type { Settings } from '../config/schema.js';
import { readTextFile } from '../config/text-file.js';
import { type Enrolment, enrolmentFile } from './enrolment/record.js';
import { parseKeyFile } from './keys/key-file.js';
import { fixedRing, type Ring } from './keys/ring.js';
import { KeyStore } from './keys/store.js';
import type { StateFile } from './state-file.js';

export interface Credentials {
  readonly ring: Ring;
  /** Absent for a standalone proxy. */
  readonly enrolment: Enrolment | undefined;
}

/** Finds the keys in force: the enrolment's, else those of `identity.keyFile`, else the proxy's own. */
export class CredentialReader {
  readonly enrolments: StateFile<Enrolment>;
  readonly #store: KeyStore;
  #hasOpenedStore = false;
  #keyFile: { readonly text: string; readonly ring: Ring } | undefined;

  constructor(stateDir: string) {
    this.enrolments = enrolmentFile(stateDir);
    this.#store = new KeyStore(stateDir);
  }

  /** Parses only what has changed, so it is cheap to call often. Throws a UsageError for a file that cannot be used. */
  read(keyFile: string | undefined, now: number): Credentials {
    const enrolment = this.enrolments.read();
    if (enrolment) return { enrolment, ring: fixedRing([enrolment.key]) };
    return { enrolment, ring: keyFile === undefined ? this.#ownRing(now) : this.#ringIn(keyFile) };
  }

  #ownRing(now: number): Ring {
    const { keys } = this.#hasOpenedStore ? this.#store.reread() : this.#store.open(now);
    this.#hasOpenedStore = true;
    return keys;
  }

  #ringIn(path: string): Ring {
    const text = readTextFile(path, 'the key file');
    if (this.#keyFile?.text !== text) this.#keyFile = { text, ring: fixedRing(parseKeyFile(text, path)) };
    return this.#keyFile.ring;
  }
}

/**
 * An enrolled edge goes by its hub's name, in `User-Agent` and in robots.txt alike.
 * Pass settings through this before anything reads `identity.productToken`.
 */
export function withHubName(settings: Settings): Settings {
  const productToken = enrolmentFile(settings.stateDir).read()?.productToken;
  return productToken ? { ...settings, identity: { ...settings.identity, productToken } } : settings;
}
