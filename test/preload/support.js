import { spawnSync } from 'node:child_process';
import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { proxyVariables, shimVariables } from '#lib/preload/node/environment.cjs';
import { writeShims } from '#lib/preload/shims.js';
import { folder } from '../support/files.js';

/** A copy of the shims, far from node_modules and with a space in its path. */
export const shims = join(folder(), 'the shims');
writeShims(shims);

/** The variables of an agent behind the proxy at `url`. */
export const behind = (url, bypassList, environment = {}) => ({
  ...environment,
  ...proxyVariables(url, bypassList),
  ...shimVariables(environment, shims),
});

export const withCredentials = (url, credentials) => url.replace('//', `//${credentials}@`);

export const agentFile = (name) => fileURLToPath(new URL(`agents/${name}`, import.meta.url));

const succeeds = (program, ...args) => spawnSync(program, args, { stdio: 'ignore' }).status === 0;

/** tap's options for a test that needs a program. */
export const needs = (program) => ({
  skip: !succeeds(program, '--version') && `${program} is not installed`,
});

// TEST_PYTHON names the interpreters to try, in order.
const PYTHONS = process.env.TEST_PYTHON?.split(delimiter) ?? ['python3', '/usr/bin/python3'];

/** An interpreter that has `module`, and tap's options for a test that needs it. */
export function pythonWith(module) {
  const look = `import importlib.util as u, sys; sys.exit(not u.find_spec("${module}"))`;
  const python = PYTHONS.find((program) => succeeds(program, '-c', look));
  return [python, { skip: !python && `no python3 with ${module} is installed` }];
}
