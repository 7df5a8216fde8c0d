import { randomUUID } from 'node:crypto';
import type { Address } from '../../config/hosts.js';
import { aboutIdentity, identitySettings } from '../../config/identities.js';
import type { Settings } from '../../config/schema.js';
import { UsageError, warn } from '../../config/errors.js';
import { type Serving, type ServingOptions, startServing } from '../../frontends/serving.js';
import { tryReadPublication } from '../../identity/publish/record.js';
import type { AgentSettings } from '../../pipeline/agents.js';

const ANY_PORT: Address = { host: '127.0.0.1', port: 0 };

/** A proxy for one run, which any number of others may run beside. Its `url` has the agent's credentials. */
export async function startPrivateProxy(
  settings: Settings,
  agentName?: string,
  options: ServingOptions = {},
): Promise<Serving> {
  const [name, agent] = chooseAgent(settings.agents, agentName) ?? [];
  // The agent gets a password for this run alone, and never learns the one in the settings.
  const password = randomUUID();
  const agents = name && agent ? { [name]: { ...agent, password, passwordFile: undefined } } : {};
  // Other users of this machine can reach the port. But Java cannot send a password, so it is not always asked for.
  const hasPassword = agent !== undefined || !options.isUnderRun || canSpend(settings);
  const credentials = `${name ?? 'agent'}:${password}`;
  const own: AgentSettings = {
    ...settings,
    agents,
    credentials: hasPassword && !agent ? credentials : undefined,
    listen: ANY_PORT,
    // The agent can reach this port, so a password that nobody is told keeps it from the history.
    admin: { ...settings.admin, listen: ANY_PORT, password: randomUUID(), passwordFile: undefined },
  };
  const start = (listen: Address): Promise<Serving> =>
    startServing({ ...own, identity: { ...settings.identity, listen } }, { ...options, quiet: true });

  // If the listener's port is taken, another run or `serve` publishes the key there.
  const serving = await (needsListener(identitySettings(settings, name))
    ? start(settings.identity.listen).catch(() => start(ANY_PORT))
    : start(ANY_PORT));
  const { signsPublicSites, summary } = serving.describe(name);
  if (!signsPublicSites) warn(aboutIdentity(settings, name, summary));
  return { ...serving, url: hasPassword ? serving.url.replace('//', `//${credentials}@`) : serving.url };
}

/** Whether a request can use the operator's money or accounts. */
function canSpend({ budget, accounts, licenceServers }: Settings): boolean {
  return budget !== undefined || Object.keys({ ...accounts, ...licenceServers }).length > 0;
}

/** Where files publish the key, a run that took `identity.listen` would only keep `serve` from starting. */
function needsListener(settings: Settings): boolean {
  return settings.identity.url !== undefined && !tryReadPublication(settings);
}

function chooseAgent<T>(agents: Record<string, T>, asked: string | undefined): [string, T] | undefined {
  const entries = Object.entries(agents);
  if (asked === undefined && entries.length <= 1) return entries[0];
  const chosen = entries.find(([name]) => name === asked);
  if (chosen) return chosen;
  if (entries.length === 0)
    throw new UsageError('--agent needs an entry in the setting agents, and there is none.');
  throw new UsageError(
    `Say with --agent which of these agents to run as: ${Object.keys(agents).join(', ')}.`,
  );
}
