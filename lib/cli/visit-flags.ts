import type { Command } from 'commander';
import { type CommonOptions, repeated } from './command.js';

export interface VisitOptions extends CommonOptions {
  readonly use?: string[];
  readonly productToken?: string;
  readonly allowPrivate?: string[];
}

/** The flags that say who visits, what for, and where it may go. */
export function withVisitFlags(command: Command): Command {
  return command
    .option('--use <use>', 'what pages are for: ai-input, ai-train, ai-index or search; repeatable', repeated)
    .option('--product-token <name>', 'the name that robots.txt addresses')
    .option(
      '--allow-private <cidr>',
      'a private range, address or host that may be reached; repeatable',
      repeated,
    );
}

export function visitSettings({ use, productToken, allowPrivate }: VisitOptions): Record<string, unknown> {
  return { use, 'identity.productToken': productToken, 'network.allowPrivate': allowPrivate };
}
