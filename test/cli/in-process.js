import { UsageError } from '#lib/config/errors.js';
import { folder } from '../support/files.js';

for (const name of Object.keys(process.env)) if (/^GOODGUEST_/i.test(name)) delete process.env[name];
process.env.XDG_CONFIG_HOME = folder();

let runs = 0;
let previous = Promise.resolve();

/**
 * `goodguest(args)` without the cost of a process, for a command that ends by itself and needs neither standard
 * input nor the test certificate. Runs take turns, since they share the console and the exit code.
 */
export function inProcess(args) {
  const result = previous.then(() => runCommand(args));
  previous = result.catch(() => {});
  return result;
}

async function runCommand([name, ...args]) {
  // A command keeps the options that it has parsed, so each run gets a module of its own.
  const { command } = await import(`${import.meta.resolve(`#lib/cli/commands/${name}.js`)}?${runs++}`);
  const [{ log, error }, { exitCode }] = [console, process];
  const output = { stdout: '', stderr: '' };
  console.log = (line) => void (output.stdout += `${line}\n`);
  console.error = (line) => void (output.stderr += `${line}\n`);
  process.exitCode = 0;
  try {
    await command.parseAsync(args, { from: 'user' });
    return { status: process.exitCode, ...output };
  } catch (thrown) {
    if (!(thrown instanceof UsageError)) throw thrown;
    return { status: 2, stdout: output.stdout, stderr: `${output.stderr}${thrown.message}\n` };
  } finally {
    Object.assign(console, { log, error });
    process.exitCode = exitCode;
  }
}
