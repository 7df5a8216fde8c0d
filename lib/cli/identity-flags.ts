import type { Command } from 'commander';
import { identitySettings, requireAgent } from '../config/identities.js';
import type { Settings } from '../config/schema.js';
import { withHubName } from '../identity/credentials.js';
import type { CommonOptions } from './command.js';

export interface IdentityFlags extends CommonOptions {
  readonly agent?: string;
}

export function withAgentFlag(command: Command): Command {
  return command.option('--agent <name>', "use this agent's identity, and not the general one");
}

/** The settings of the one identity that `--agent` chooses, as a proxy would see them. */
export function chosenIdentity({ agent }: IdentityFlags, settings: Settings): Settings {
  requireAgent(settings, agent);
  return identitySettings(withHubName(settings), agent);
}
