import type { ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { constants } from 'node:os';
import { isatty } from 'node:tty';
import { messageOf } from '../../config/errors.js';
import { lazyPackage } from '../../config/package.js';

// On Windows, Node's own spawn cannot start a .cmd file such as npm's.
const crossSpawn = lazyPackage<typeof spawn>('cross-spawn');

const RELAYED = ['SIGTERM', 'SIGHUP', 'SIGUSR1', 'SIGUSR2'] as const;
const FROM_KEYBOARD = ['SIGINT', 'SIGQUIT'] as const;
// Any other signal would make this process dump core, or would not end it.
const RAISED_AGAIN = ['SIGINT', 'SIGTERM', 'SIGHUP', 'SIGKILL'];

export type AgentCommand = readonly [program: string, ...args: string[]];

/** An exit status, or the signal that ended the agent. */
export type ExitStatus = number | NodeJS.Signals;

export interface AgentProcess {
  readonly child: ChildProcess;
  /** Rejects if the program could not be started. */
  readonly ended: Promise<ExitStatus>;
}

/** Starts a program on this process's own stdin, stdout and stderr. */
export function spawnAgent([program, ...args]: AgentCommand, env: NodeJS.ProcessEnv): AgentProcess {
  const child = crossSpawn()(program, args, { env, stdio: 'inherit' });
  return { child, ended: exitStatusOf(child) };
}

export async function exitStatusOf(child: ChildProcess): Promise<ExitStatus> {
  const [status, signal] = (await once(child, 'exit')) as [number | null, NodeJS.Signals];
  return status ?? signal;
}

/** Starts the agent, and passes signals on to it until it ends. */
export async function superviseAgent(program: string, start: () => AgentProcess): Promise<ExitStatus> {
  let agent: AgentProcess | undefined;
  // A terminal sends Ctrl-C to the agent as well, and many agents take a second one as "quit now".
  const isOnTerminal = [0, 1, 2].some(isatty);
  const relay = (signal: NodeJS.Signals): void => {
    if (!(isOnTerminal && FROM_KEYBOARD.some((name) => name === signal))) agent?.child.kill(signal);
  };
  const signals = [...RELAYED, ...FROM_KEYBOARD];
  for (const signal of signals) process.on(signal, relay);
  try {
    agent = start();
    return await agent.ended;
  } catch (error) {
    const isMissing = (error as NodeJS.ErrnoException).code === 'ENOENT';
    console.error(`Cannot run ${program}: ${isMissing ? 'no such command' : messageOf(error)}.`);
    // The statuses that a shell gives.
    return isMissing ? 127 : 126;
  } finally {
    for (const signal of signals) process.off(signal, relay);
  }
}

/** Ends this process as the agent ended, so that a shell or supervisor sees no difference. */
export function exitWith(status: ExitStatus): void {
  process.exitCode = typeof status === 'number' ? status : 128 + constants.signals[status];
  if (RAISED_AGAIN.includes(String(status))) process.kill(process.pid, status);
}
