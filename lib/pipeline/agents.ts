import { hash, timingSafeEqual } from 'node:crypto';
import type { Settings } from '../config/schema.js';
import { readSecretFile } from '../config/text-file.js';
import type { Agent } from '../routing/operator-rules.js';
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

/** The agent of that name, for a decision on its behalf. It needs no password, so no password file is read. */
export function agentNamed(settings: Settings, name: string): Agent | undefined {
  const entry = Object.hasOwn(settings.agents, name) ? settings.agents[name] : undefined;
  return entry && agentOf(settings, name, entry);
}

function agentOf({ use }: Settings, name: string, entry: Settings['agents'][string]): Agent {
  return { name, uses: entry.use ?? use, rules: entry.rules };
}

export interface AgentSettings extends Settings {
  /** `NAME:PASSWORD`, which a private proxy with no `agents` asks of its one nameless agent. */
  readonly credentials?: string;
}

/** Says which agent is asking (RFC 7617, as proxy authentication). */
export class Agents {
  /** Every use that any agent has declared. */
  readonly uses: readonly Use[];
  readonly #anyone: Agent;
  readonly #known: { readonly agent: Agent; readonly digest: Buffer }[];

  constructor(settings: AgentSettings) {
    const { agents, use, credentials } = settings;
    this.#anyone = { uses: use };
    this.#known = Object.entries(agents).map(([name, entry]) => ({
      agent: agentOf(settings, name, entry),
      digest: hash(
        'sha256',
        `${name}:${entry.password ?? readSecretFile(entry.passwordFile ?? '', `the password of agent ${name}`)}`,
        'buffer',
      ),
    }));
    if (credentials) this.#known.push({ agent: this.#anyone, digest: hash('sha256', credentials, 'buffer') });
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
