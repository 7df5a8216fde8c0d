// The loopback ports of the browsers and drivers that an agent has started, which its clients reach directly.
// The client is often another process than the one that started them, so they are kept in a folder: a file named
// PROXYPORT-PID-LABEL for each, whose first line is the port. The Python shim reads and writes the same.
import {
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  symlinkSync,
  unlinkSync,
  writeFileSync,
} from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const USER = process.getuid?.();
// Not TMPDIR, which a child with an environment of its own may lack.
const FOLDER = USER === undefined ? join(tmpdir(), 'goodguest-ports') : `/tmp/goodguest-ports-${USER}`;

export class OwnPorts {
  readonly #prefix: string;

  /** Agents behind different proxies do not share ports. */
  constructor(proxyPort: number) {
    this.#prefix = `${proxyPort}-`;
  }

  has(host: string, port: number): boolean {
    if (!['127.0.0.1', '::1', 'localhost'].includes(host)) return false;
    return fileNames().some((name) => name.startsWith(this.#prefix) && portIn(name) === port);
  }

  /** The port counts for as long as the process `pid` runs. */
  add(pid: number, port: number): void {
    create(`${this.#prefix}${pid}-${port}`, (path) => writeFileSync(path, String(port), { flag: 'wx' }));
  }

  /** For a port that the process has yet to choose, and will write to `file`. */
  addFrom(pid: number, file: string): void {
    create(`${this.#prefix}${pid}-file`, (path) => symlinkSync(file, path));
  }

  /** Also removes what killed processes have left behind. */
  remove(pid: number): void {
    for (const name of fileNames())
      if (name.startsWith(`${this.#prefix}${pid}-`) || !isRunning(name))
        attempt(() => unlinkSync(join(FOLDER, name)));
  }
}

function isPrivate(): boolean {
  return USER === undefined || lstatSync(FOLDER).uid === USER;
}

function fileNames(): string[] {
  return attempt(() => (isPrivate() ? readdirSync(FOLDER) : [])) ?? [];
}

function create(name: string, write: (path: string) => void): void {
  attempt(() => {
    mkdirSync(FOLDER, { recursive: true, mode: 0o700 });
    if (isPrivate()) write(join(FOLDER, name));
  });
}

function isRunning(name: string): boolean {
  return attempt(() => process.kill(Number(name.split('-')[1]), 0)) ?? false;
}

function portIn(name: string): number | undefined {
  return isRunning(name) ? attempt(() => parseInt(readFileSync(join(FOLDER, name), 'utf8'))) : undefined;
}

/** Where the folder cannot be used, a port stays behind the proxy, whose refusal names the flag for it. */
function attempt<Result>(action: () => Result): Result | undefined {
  try {
    return action();
  } catch {
    return undefined;
  }
}
