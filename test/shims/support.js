import { spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { proxyVariables, shimVariables } from '#lib/shims/node/environment.cjs';
import { writeShims } from '#lib/cli/commands/shims.js';
import { folder } from '../support/files.js';

/** A copy of the shims, far from node_modules and with a space in its path. */
export const shims = join(folder(), 'the shims');
writeShims(shims);

/** The variables of an agent behind the proxy at `url`. */
export const behind = (url, bypassList, environment = {}) => ({
  ...environment,
  ...proxyVariables(url, bypassList),
  ...shimVariables({ PATH: process.env.PATH, ...environment, ...proxyVariables(url, bypassList) }, shims),
});

export const withCredentials = (url, credentials) => url.replace('//', `//${credentials}@`);

export const agentFile = (name) => fileURLToPath(new URL(`agents/${name}`, import.meta.url));

/** The first block of code under a heading of docs/reference/clients.md. */
export function recipe(heading) {
  const page = readFileSync(new URL('../../docs/reference/clients.md', import.meta.url), 'utf8');
  return new RegExp(`### ${heading}\\n.*?\`\`\`\\w+\\n(.*?)\`\`\``, 's').exec(page)[1];
}

/** tap's options for a test that needs a program. */
export const needs = (program) => ({
  skip: spawnSync(program, ['--version']).status !== 0 && `${program} is not installed`,
});

// TEST_PYTHON names the interpreters to try, in order.
const PYTHONS = process.env.TEST_PYTHON?.split(delimiter) ?? ['python3', '/usr/bin/python3'];

const DESCRIBE = `import pkgutil, sys
print(sys.executable, *sys.builtin_module_names, *(found.name for found in pkgutil.iter_modules()), sep="\\n")`;

/** The path is the interpreter's own: a launcher such as pyenv's takes longer to start than Python. */
function describe(program) {
  const { status, stdout } = spawnSync(program, ['-c', DESCRIBE], { encoding: 'utf8' });
  const [path, ...modules] = status === 0 ? stdout.split('\n') : [];
  return { path, modules };
}

let interpreters;

/**
 * An interpreter that has `module`, and tap's options for a test that needs it.
 * The first call blocks, so no site of this process answers meanwhile.
 */
export function pythonWith(module) {
  interpreters ??= PYTHONS.map(describe);
  const python = interpreters.find(({ modules }) => modules.includes(module))?.path;
  return [python, { skip: !python && `no python3 with ${module} is installed` }];
}
