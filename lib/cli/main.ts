#!/usr/bin/env node
import { Command, CommanderError } from 'commander';
import { UsageError } from '../config/errors.js';
import { VERSION } from '../config/package.js';

type Load = () => Promise<{ command: Command }>;

// Only the command that is asked for is loaded, which keeps start-up short.
const COMMANDS = new Map<string, Load>([
  ['serve', () => import('./serve.js')],
  ['check', () => import('./check.js')],
  ['terms', () => import('./terms.js')],
  ['forget', () => import('./forget.js')],
  ['demo', () => import('./demo.js')],

  ['run', () => import('./run.js')],
  ['mcp', () => import('./mcp.js')],
  ['shims', () => import('./shims.js')],
  ['doctor', () => import('./doctor.js')],

  ['log', () => import('./log.js')],
  ['why', () => import('./why.js')],
  ['spend', () => import('./spend.js')],

  ['keys', () => import('./keys.js')],
  ['status', () => import('./status.js')],
  ['connect', () => import('./connect.js')],
  ['disconnect', () => import('./disconnect.js')],
  ['hub', () => import('./hub.js')],

  ['verify', () => import('./verify.js')],
  ['directory', () => import('./directory.js')],
]);

const program = new Command('goodguest')
  .description('A forward proxy that makes any AI agent a good guest on the web.')
  .version(VERSION)
  .addHelpText('after', '\nExample:\n  goodguest demo')
  .enablePositionalOptions()
  .exitOverride();

// A reader that has had enough, such as `head`, is no failure. The audit log handles its own errors.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE' && process.stdout.listenerCount('error') === 1) throw error;
});
process.stderr.on('error', () => {});

const asked = COMMANDS.get(process.argv[2] ?? '');
for (const load of asked ? [asked] : COMMANDS.values()) program.addCommand((await load()).command);

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof UsageError) console.error(error.message);
  else if (!(error instanceof CommanderError)) throw error;
  process.exitCode = error instanceof CommanderError && error.exitCode === 0 ? 0 : 2;
}
