import { join } from 'node:path';
import { UsageError } from './errors.js';
import type { Settings } from './schema.js';

/**
 * Names the identity that an agent has for itself; `undefined` if it goes by the general one. Agents with the
 * same product token share an identity, so adding or renaming an agent never changes a key.
 */
export function ownIdentityOf({ identity, agents }: Settings, agent: string | undefined): string | undefined {
  const { productToken, url, keyFile } = (agent !== undefined && agents[agent]?.identity) || {};
  const token = productToken?.toLowerCase();
  const isGeneral =
    (token === undefined || token === identity.productToken.toLowerCase()) &&
    (url === undefined || url === identity.url) &&
    (keyFile === undefined || keyFile === identity.keyFile);
  return isGeneral ? undefined : (token ?? `agent.${agent}`);
}

/** The `identity` settings as they hold for one agent. An identity of its own borrows neither URL nor key. */
export function identityOf(settings: Settings, agent: string | undefined): Settings['identity'] {
  const given = agent === undefined ? undefined : settings.agents[agent]?.identity;
  const own = ownIdentityOf(settings, agent) && { url: undefined, keyFile: undefined };
  const stated = Object.entries(given ?? {}).filter(([, value]) => value !== undefined);
  return { ...settings.identity, ...own, ...Object.fromEntries(stated) };
}

/** The settings of a proxy that had only this agent's identity. Each identity keeps its keys in a folder of its own. */
export function identitySettings(settings: Settings, agent: string | undefined): Settings {
  const own = ownIdentityOf(settings, agent);
  const sharing = Object.entries(settings.agents).filter(([name]) => ownIdentityOf(settings, name) === own);
  const agents = Object.fromEntries(sharing);
  if (own === undefined) return { ...settings, agents };
  return {
    ...settings,
    agents,
    stateDir: join(settings.stateDir, 'identities', own),
    identity: identityOf(settings, agent),
    use: sharing.flatMap(([, { use }]) => use ?? settings.use),
  };
}

/** Says whose identity a message is about, unless it is the general one. */
export function aboutIdentity(settings: Settings, agent: string | undefined, message: string): string {
  if (ownIdentityOf(settings, agent) === undefined) return message;
  return `For agents.${agent}.identity (give commands --agent ${agent}): ${message}`;
}

/** For a name that comes from a flag. */
export function requireAgent({ agents }: Settings, name: string | undefined): void {
  if (name === undefined || Object.hasOwn(agents, name)) return;
  const known = Object.keys(agents).join(', ') || 'none';
  throw new UsageError(`The settings have no agent ${JSON.stringify(name)}. They list ${known}.`);
}

/** One agent for each identity but the general one, by the name of that identity. */
export function ownIdentities(settings: Settings): Map<string, string> {
  const found = new Map<string, string>();
  for (const agent of Object.keys(settings.agents)) {
    const own = ownIdentityOf(settings, agent);
    if (own !== undefined && !found.has(own)) found.set(own, agent);
  }
  return found;
}

/** A URL has one directory, one card and one bot page, so identities and URLs must pair off. */
export function requireDistinctIdentities(settings: Settings): void {
  const agents = [
    undefined,
    ...Object.keys(settings.agents).filter((name) => settings.agents[name]?.identity),
  ];
  const keyOf = (agent: string | undefined): string => (agent ? `agents.${agent}.identity` : 'identity');
  for (const [index, agent] of agents.entries()) {
    const identity = identityOf(settings, agent);
    for (const earlier of agents.slice(0, index)) {
      const other = identityOf(settings, earlier);
      const both = `The settings ${keyOf(earlier)} and ${keyOf(agent)}`;
      if (ownIdentityOf(settings, agent) === ownIdentityOf(settings, earlier)) {
        const differing = (['url', 'keyFile', 'contact', 'form'] as const).find(
          (key) => identity[key] !== other[key],
        );
        if (differing)
          throw new UsageError(`${both} have the same productToken, so they need the same ${differing}.`);
      } else if (identity.url !== undefined && identity.url === other.url) {
        throw new UsageError(
          `${both} have the same url; give each name its own, such as another host or a folder.`,
        );
      }
    }
  }
}
