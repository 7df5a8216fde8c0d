import { type ChildProcess, spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, openSync, readFileSync, writeFileSync } from 'node:fs';
import type { Server } from 'node:net';
import { fileURLToPath } from 'node:url';
import { PACKAGE_ROOT } from '../../../config/package.js';
import type { SetupRequest } from './setup.js';

const SETUP = fileURLToPath(new URL('dist/cli/run/isolation/setup.js', PACKAGE_ROOT));
/** Prints a line once the namespaces exist, then waits until their ids are mapped: until then root may be unable to read Node. */
const WAIT_THEN_RUN = 'echo && read -r _ && exec "$@"';
/** Root keeps its capabilities inside, and could otherwise unmount what hides the secrets. */
const WITHOUT_MOUNTING = ['setpriv', '--bounding-set=-sys_admin', '--inh-caps=-sys_admin', '--'];

/** A network namespace with no way out and a mount namespace, in a user namespace that owns both. */
export interface Namespace {
  /** The arguments with which `nsenter` becomes a program inside, under the same process id. */
  readonly entry: string[];
  /** The listeners inside the namespace, by their index in the request. */
  readonly servers: Map<number, Server>;
  close(): void;
}

/** The namespace is kept by this process's descriptors, and by no helper that could be left behind. */
export async function openNamespace(request: SetupRequest): Promise<Namespace> {
  const kinds = ['--user', '--net', '--mount', '--propagation=slave'];
  const setup = spawn(
    'unshare',
    [...kinds, '--keep-caps', '--', '/bin/sh', '-c', WAIT_THEN_RUN, 'sh', process.execPath, SETUP],
    {
      stdio: ['pipe', 'pipe', 'pipe', 'ipc'],
      env: { ...process.env, NODE_OPTIONS: '', PATH: `${process.env.PATH}:/usr/sbin:/sbin` },
    },
  );
  const servers = new Map<number, Server>();
  const descriptors: number[] = [];
  const close = (): void => {
    for (const server of servers.values()) server.close();
    for (const descriptor of descriptors.splice(0)) closeSync(descriptor);
  };
  const hold = (path: string): string => {
    descriptors.push(openSync(`/proc/${setup.pid}/${path}`, 'r'));
    return `/proc/${process.pid}/fd/${descriptors.at(-1)}`;
  };
  const ready = new Promise<void>((resolve) => {
    setup.on('message', (index, server) =>
      server ? servers.set(index as number, server as Server) : resolve(),
    );
  });
  const failed = failureOf(setup);

  try {
    await Promise.race([once(setup.stdout ?? setup, 'data'), failed]);
    mapIds(`/proc/${setup.pid}`);
    setup.stdin?.on('error', () => {}).end(`\n${JSON.stringify(request)}`);
    await Promise.race([ready, failed]);
    const entry = [
      '--preserve-credentials',
      `--user=${hold('ns/user')}`,
      `--net=${hold('ns/net')}`,
      `--mount=${hold('ns/mnt')}`,
      `--wd=${hold('cwd')}`,
      '--',
      ...(process.geteuid?.() === 0 ? WITHOUT_MOUNTING : []),
    ];
    // Tried now, since a failure of nsenter at the agent's start would look like the agent's own.
    const trial = spawnSync('nsenter', [...entry, '/bin/sh', '-c', ':'], { encoding: 'utf8' });
    if (trial.status !== 0) throw trial.error ?? new Error(trial.stderr);
    return { entry, servers, close };
  } catch (error) {
    close();
    throw error;
  } finally {
    setup.kill('SIGKILL');
    await failed.catch(() => {});
  }
}

/** Rejects, with what the process printed, once it has ended. */
async function failureOf(child: ChildProcess): Promise<never> {
  let printed = '';
  child.stdout?.resume();
  child.stderr?.setEncoding('utf8').on('data', (text: string) => (printed += text));
  const [status, signal] = (await once(child, 'close')) as [number | null, string];
  throw new Error(printed || `its setup ended with ${status ?? signal}`);
}

/**
 * Gives every id the same number inside as outside. An ordinary user may map only its own. Root maps them
 * all, and so keeps its rights over files and users, but has none over the machine's network.
 */
function mapIds(proc: string): void {
  for (const [map, own] of [
    ['uid_map', process.geteuid?.()],
    ['gid_map', process.getegid?.()],
  ] as const) {
    const all = readFileSync(`/proc/self/${map}`, 'latin1').replace(/^ *(\d+) +\d+ +/gm, '$1 $1 ');
    try {
      writeFileSync(`${proc}/${map}`, all);
    } catch {
      if (map === 'gid_map') writeFileSync(`${proc}/setgroups`, 'deny');
      writeFileSync(`${proc}/${map}`, `${own} ${own} 1`);
    }
  }
}
