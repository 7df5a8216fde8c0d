import { warn } from '../../config/errors.js';
import { CLOSED_PORTS_VARIABLE } from '../../shims/node/environment.cjs';
import type { ProxyConfig } from '../../shims/node/proxy.cjs';
import { type AgentCommand, type AgentProcess, spawnAgent } from './agent-process.js';
import { HAS_LANDLOCK_CALLS, NEEDS_LANDLOCK, restrictPorts } from './landlock.js';
import { describePorts } from './ports.js';

/** A way to start the agent: as it is, with ports closed, or in isolation. */
export interface Launcher {
  /** Finishes the set-up, once the proxy is up. */
  prepare(proxy: ProxyConfig): Promise<Launch>;
  /** Releases what the set-up holds, whether or not the agent was started. */
  close(): void;
}

export interface Launch {
  /** The proxy's URL as the agent must use it. */
  readonly proxyUrl: string;
  start(env: NodeJS.ProcessEnv): AgentProcess;
}

/** Begins at once to close `ports` to the agent. Where the system cannot, it says so, and the agent runs all the same. */
export function launcherClosing(ports: readonly number[], agent: AgentCommand): Launcher {
  const restricted = ports.length > 0 && HAS_LANDLOCK_CALLS ? restrictPorts(ports, agent) : undefined;
  return {
    async prepare({ url: proxyUrl }) {
      const failure = restricted ? await restricted.failure : NEEDS_LANDLOCK;
      if (restricted && !failure)
        return {
          proxyUrl,
          start: (env) => restricted.start({ ...env, [CLOSED_PORTS_VARIABLE]: ports.join() }),
        };
      if (ports.length > 0)
        warn(
          `A client that ignores the proxy can get out: ${describePorts(ports)} open, since closing a port ${failure}.`,
        );
      return { proxyUrl, start: (env) => spawnAgent(agent, { [CLOSED_PORTS_VARIABLE]: '', ...env }) };
    },
    close: () => restricted?.discard(),
  };
}
