import { hash, timingSafeEqual } from 'node:crypto';
import type { Settings } from '../config/schema.js';
import { readTextFile } from '../config/text-file.js';
import { UsageError } from '../config/usage-error.js';
import type { Agent } from '../gate/admit/admit.js';
import { Refusal } from '../refusal/refusal.js';
import type { Use } from '../terms/uses.js';

const MISSING = new Refusal(
  'proxy-auth-required',
  'This proxy serves named agents only, and the request has no credentials.',
);
const WRONG = new Refusal(
  'proxy-auth-required',
  'The name or the password in the proxy credentials is wrong.',
);

/** Says which agent is asking (RFC 7617, as proxy authentication). */
export class Agents {
  /** Every use that any agent has declared. */
  readonly uses: readonly Use[];
  readonly #anyone: Agent;
  readonly #known: { readonly agent: Agent; readonly digest: Buffer }[];

  constructor({ agents, use }: Settings) {
    this.#anyone = { uses: use };
    this.#known = Object.entries(agents).map(([name, entry]) => ({
      agent: { name, uses: entry.use ?? use, rules: entry.rules },
      digest: hash(
        'sha256',
        `${name}:${entry.password ?? readPassword(name, entry.passwordFile ?? '')}`,
        'buffer',
      ),
    }));
    this.uses = this.#known.length === 0 ? use : this.#known.flatMap(({ agent }) => agent.uses);
  }

  identify(authorization: string | undefined): Agent | Refusal {
    if (this.#known.length === 0) return this.#anyone;
    const credentials = /^basic +(\S+)$/i.exec(authorization ?? '')?.[1];
    if (!credentials) return MISSING;
    // Digests are all one length, and every one is compared, so the time taken tells nothing.
    const digest = hash('sha256', Buffer.from(credentials, 'base64'), 'buffer');
    return this.#known.filter((known) => timingSafeEqual(known.digest, digest))[0]?.agent ?? WRONG;
  }
}

function readPassword(name: string, path: string): string {
  const password = readTextFile(path, `the password of agent ${name} from`).trim();
  if (/^.+$/.test(password)) return password;
  throw new UsageError(`${path} (agents.${name}.passwordFile) must hold the password alone, on one line.`);
}
