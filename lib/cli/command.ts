import { Command, InvalidArgumentError } from 'commander';
import { UsageError } from '../config/errors.js';
import { loadSettings, settingsPath } from '../config/load.js';
import type { Settings } from '../config/schema.js';
import { parseService } from '../config/services.js';

export interface CommonOptions {
  readonly config?: string;
  readonly stateDir?: string;
}

/** A command with what every command has: `--config`, `--state-dir` and an example in its help. */
export function defineCommand(name: string, description: string, example: string): Command {
  return new Command(name)
    .description(description)
    .option('--config <file>', 'settings file, YAML or JSON (default: the one that init wrote)')
    .option('--state-dir <dir>', 'folder for keys and databases')
    .addHelpText('after', `\nExample:\n  ${example}`)
    .exitOverride();
}

/** `flags` holds the command's own settings by dotted key; `undefined` ones were not given. */
export function settingsFor(options: CommonOptions, flags: Record<string, unknown> = {}): Settings {
  return loadSettings(settingsPath(options.config), { stateDir: options.stateDir, ...flags });
}

/** Gathers a flag that may be repeated, or hold a list with commas. */
export function repeated(value: string, earlier: string[] = []): string[] {
  return [...earlier, ...value.split(',')];
}

export interface CrawlerOptions extends CommonOptions {
  readonly use?: string[];
  readonly productToken?: string;
  readonly allowPrivate?: string[];
}

/** The flags that give the crawler's name, its uses, and the private addresses that it may reach. */
export function withCrawlerFlags(command: Command): Command {
  return command
    .option('--use <use>', 'what pages are for: ai-input, ai-train, ai-index or search; repeatable', repeated)
    .option('--product-token <name>', 'the name that robots.txt addresses')
    .option(
      '--allow-private <cidr>',
      'a private range, address or host that may be reached; repeatable',
      repeated,
    );
}

export function crawlerSettings({
  use,
  productToken,
  allowPrivate,
}: CrawlerOptions): Record<string, unknown> {
  return { use, 'identity.productToken': productToken, 'network.allowPrivate': allowPrivate };
}

/** The options of a command that starts a proxy. */
export interface ServingFlags extends CrawlerOptions {
  readonly service?: string[];
  readonly maxWait?: number;
  /** Commander makes it true unless `--no-refusal-bodies` is given. */
  readonly refusalBodies?: boolean;
}

export function withServingFlags(command: Command): Command {
  return withCrawlerFlags(command)
    .option(
      '--service <host>',
      'add a host, *.host, @models, @packages or http://host to the setting services; repeatable',
      repeated,
    )
    .option(
      '--max-wait <seconds>',
      'how long a request may wait for its turn at a site (default: 20)',
      parseSeconds,
    )
    .option('--no-refusal-bodies', 'send refusals with no body, for loaders that take any body for the page');
}

function parseSeconds(text: string): number {
  if (/^\d+(\.\d+)?$/.test(text.trim())) return Number(text);
  throw new InvalidArgumentError('It takes a number of seconds, such as 120.');
}

/** As `settingsFor`. Unlike other flags, `--service` adds to its setting and does not replace it. */
export function servingSettings(options: ServingFlags, flags: Record<string, unknown>): Settings {
  const settings = settingsFor(options, {
    ...crawlerSettings(options),
    'pacing.maxWaitSeconds': options.maxWait,
    refusalBodies: options.refusalBodies === false ? false : undefined,
    ...flags,
  });
  const added = (options.service ?? []).map((text) => {
    const service = parseService(text.trim());
    if (service) return service;
    throw new UsageError(
      `--service takes a host such as api.example.com, '*.example.com', @models, @packages or http://wiki.corp, not ${JSON.stringify(text)}.`,
    );
  });
  return { ...settings, services: [...settings.services, ...added] };
}
