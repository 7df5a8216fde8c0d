import type { IncomingMessage, ServerResponse } from 'node:http';
import { aboutIdentity, identitySettings, ownIdentities, ownIdentityOf } from '../config/identities.js';
import type { Settings } from '../config/schema.js';
import { parseOrigin, parseUrl } from '../http/target.js';
import { Identity, type IdentityOptions } from './identity.js';
import { pathOf } from './publish/pages.js';
import { basePathOf } from './publish/profile.js';

/** The proxy's general identity, and those that agents have for themselves. */
export class Identities {
  readonly general: Identity;
  #own = new Map<string, Identity>();

  /** Throws a UsageError if the keys of any cannot be read. */
  constructor(
    private settings: Settings,
    private readonly options: IdentityOptions,
  ) {
    this.general = new Identity(identitySettings(settings, undefined), options);
    try {
      this.#own = this.#open(settings);
    } catch (error) {
      void this.general.close();
      throw error;
    }
  }

  of(agent: string | undefined): Identity {
    return this.#own.get(ownIdentityOf(this.settings, agent) ?? '') ?? this.general;
  }

  withKey(keyId: string | undefined): Identity {
    const holds = ({ signer }: Identity): boolean => signer.policy.ring.some(({ key }) => key.id === keyId);
    return [...this.#own.values()].find(holds) ?? this.general;
  }

  /** Answers a request to the identity listener. `Host` only chooses among the URLs in the settings. */
  readonly handle = (request: IncomingMessage, response: ServerResponse): void => {
    const all = [this.general, ...this.#own.values()];
    const fits = all.map(({ url }) => this.#fit(url, request));
    // Of equals the first wins, so a request that fits none gets the general identity.
    const nearest = all[fits.indexOf(Math.max(...fits))] ?? this.general;
    nearest.handle(request, response);
  };

  /** Throws a UsageError, and changes nothing, if the keys of any cannot be read. */
  reconfigure(settings: Settings): void {
    this.general.requireKeys(settings);
    const [before, own] = [this.#own, this.#open(settings)];
    [this.settings, this.#own] = [settings, own];
    for (const agent of [undefined, ...ownIdentities(settings).values()])
      this.of(agent).reconfigure(identitySettings(settings, agent));
    for (const [name, identity] of before) if (!own.has(name)) void identity.close();
  }

  async close(): Promise<void> {
    await Promise.all([this.general, ...this.#own.values()].map((identity) => identity.close()));
  }

  #open(settings: Settings): Map<string, Identity> {
    const own = new Map<string, Identity>();
    try {
      for (const [name, agent] of ownIdentities(settings)) {
        const [kept, itsSettings] = [this.#own.get(name), identitySettings(settings, agent)];
        kept?.requireKeys(itsSettings);
        own.set(name, kept ?? new Identity(itsSettings, optionsForAgent(settings, agent, this.options)));
      }
      return own;
    } catch (error) {
      for (const [name, identity] of own) if (!this.#own.has(name)) void identity.close();
      throw error;
    }
  }

  /**
   * How well a request matches an identity's URL; 0 if it is for another host. A server in front may change the port
   * or take the path off, so those only choose among the identities of one host.
   */
  #fit(url: string, request: IncomingMessage): number {
    const folder = `${basePathOf(url)}/`;
    const pathFit = pathOf(request).startsWith(folder) ? 2 * folder.length : 0;
    if (url.startsWith(`${this.options.listenerUrl}/`)) return pathFit;
    const origin = parseUrl(url)?.origin;
    const asked = parseOrigin(origin?.secure ?? true, request.headers.host ?? '');
    if (!asked || asked.hostname !== origin?.hostname) return 0;
    return pathFit + (asked.port === origin.port ? 2 : 1);
  }
}

/** Until it has a URL, an agent's own identity is served in a folder of the listener. */
export function optionsForAgent(
  settings: Settings,
  agent: string | undefined,
  options: IdentityOptions,
): IdentityOptions {
  const own = ownIdentityOf(settings, agent);
  if (own === undefined) return options;
  return {
    ...options,
    listenerUrl: `${options.listenerUrl}/identities/${own}`,
    warn: (line) => options.warn(aboutIdentity(settings, agent, line)),
  };
}
