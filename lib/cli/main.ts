import { Command, CommanderError } from 'commander';
import { UsageError } from '../config/errors.js';
import { VERSION } from '../config/package.js';

type Load = () => Promise<{ command: Command }>;

// Only the command that is asked for is loaded, which keeps start-up short.
const COMMANDS = new Map<string, Load>([
  ['serve', () => import('./commands/serve.js')],
  ['check', () => import('./commands/check.js')],
  ['terms', () => import('./commands/terms.js')],
  ['forget', () => import('./commands/forget.js')],
  ['demo', () => import('./commands/demo.js')],

  ['run', () => import('./commands/run.js')],
  ['mcp', () => import('./commands/mcp.js')],
  ['env', () => import('./commands/env.js')],
  ['shims', () => import('./commands/shims.js')],
  ['doctor', () => import('./commands/doctor.js')],

  ['log', () => import('./commands/log.js')],
  ['why', () => import('./commands/why.js')],
  ['report', () => import('./commands/report.js')],
  ['spend', () => import('./commands/spend.js')],

  ['init', () => import('./commands/init.js')],
  ['publish', () => import('./commands/publish.js')],
  ['keys', () => import('./commands/keys.js')],
  ['status', () => import('./commands/status.js')],
  ['connect', () => import('./commands/connect.js')],
  ['disconnect', () => import('./commands/disconnect.js')],
  ['hub', () => import('./commands/hub.js')],

  ['verify', () => import('./commands/verify.js')],
  ['directory', () => import('./commands/directory.js')],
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

async function main(): Promise<void> {
  const asked = COMMANDS.get(process.argv[2] ?? '');
  for (const load of asked ? [asked] : COMMANDS.values()) program.addCommand((await load()).command);
  await program.parseAsync();
}

main().catch((error: unknown) => {
  if (error instanceof UsageError) console.error(error.message);
  else if (!(error instanceof CommanderError)) throw error;
  process.exitCode = error instanceof CommanderError && error.exitCode === 0 ? 0 : 2;
});
