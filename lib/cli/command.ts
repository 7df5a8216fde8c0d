import { Command } from 'commander';
import { loadSettings } from '../config/load.js';
import type { Settings } from '../config/schema.js';

export interface CommonOptions {
  readonly config?: string;
  readonly stateDir?: string;
}

/** A command with what every command has: `--config`, `--state-dir` and an example in its help. */
export function defineCommand(name: string, description: string, example: string): Command {
  return new Command(name)
    .description(description)
    .option('--config <file>', 'settings file, YAML or JSON')
    .option('--state-dir <dir>', 'folder for keys and databases')
    .addHelpText('after', `\nExample:\n  ${example}`)
    .exitOverride();
}

/** `flags` holds the command's own settings by dotted key; `undefined` ones were not given. */
export function settingsFor(options: CommonOptions, flags: Record<string, unknown> = {}): Settings {
  return loadSettings(options.config, { stateDir: options.stateDir, ...flags });
}

/** Gathers a flag that may be repeated, or hold a list with commas. */
export function repeated(value: string, earlier: string[] = []): string[] {
  return [...earlier, ...value.split(',')];
}
