import { cpSync, existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { messageOf, UsageError } from '../config/usage-error.js';
import { SHIMS } from './node/environment.cjs';

/** Node stops if its shim is missing, but Python would run on without one. */
export function requireShims(): void {
  if (!existsSync(join(SHIMS, 'python', 'sitecustomize.py'))) {
    throw new UsageError(`The Python shim is missing from ${SHIMS}; build it with "npm run build".`);
  }
  requireUsablePath(SHIMS);
}

/** Writes `node/` and `python/` into `folder`, over any earlier copy. */
export function writeShims(folder: string): void {
  requireShims();
  requireUsablePath(folder);
  const filter = (path: string): boolean => !/(\.d\.cts|__pycache__)$/.test(path);
  try {
    for (const name of ['node', 'python']) {
      cpSync(join(SHIMS, name), join(folder, name), { recursive: true, filter });
    }
  } catch (error) {
    throw new UsageError(`Cannot write the shims to ${folder}: ${messageOf(error)}.`);
  }
}

function requireUsablePath(folder: string): void {
  if (folder.includes(delimiter)) {
    throw new UsageError(
      `PYTHONPATH cannot name ${folder}; use a folder with no "${delimiter}" in its path.`,
    );
  }
}
