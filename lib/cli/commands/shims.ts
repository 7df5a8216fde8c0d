import { cpSync, existsSync } from 'node:fs';
import { delimiter, join, resolve } from 'node:path';
import { messageOf, UsageError } from '../../config/errors.js';
import { SHIMS, shimVariables } from '../../shims/node/environment.cjs';
import { BYPASS_VARIABLES, PROXY_VARIABLES } from '../../shims/node/proxy.cjs';
import { defineCommand } from '../command.js';

export const command = defineCommand(
  'shims',
  'Write the shims to a folder, for an agent that has no goodguest installed.',
  'goodguest shims ./shims',
)
  .argument('<dir>', 'where to write node/, python/ and shell/')
  .action((dir: string) => {
    const folder = resolve(dir);
    writeShims(folder);
    console.error(
      `Wrote the shims to ${folder}. Give the agent these, beside the proxy variables (as an env file, or quoted in a shell):`,
    );
    // The printed PATH and JAVA_TOOL_OPTIONS build on this environment's PATH and proxy.
    const known = ['PATH', ...PROXY_VARIABLES, ...BYPASS_VARIABLES];
    const environment = Object.fromEntries(known.map((name) => [name, process.env[name]]));
    for (const [name, value] of Object.entries(shimVariables(environment, folder)))
      console.log(`${name}=${value}`);
  });

/** Checks the Python shim alone: Node fails by itself if its shim is missing, but Python would run unshimmed. */
export function requireShims(): void {
  if (!existsSync(join(SHIMS, 'python', 'sitecustomize.py'))) {
    throw new UsageError(`The Python shim is missing from ${SHIMS}; build it with "npm run build".`);
  }
  requireUsablePath(SHIMS);
}

/** Writes `node/`, `python/` and `shell/` into `folder`, over any earlier copy. */
export function writeShims(folder: string): void {
  requireShims();
  requireUsablePath(folder);
  const filter = (path: string): boolean => !/(\.d\.cts|__pycache__)$/.test(path);
  try {
    for (const name of ['node', 'python', 'shell']) {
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
