import type { Command } from 'commander';
import { UsageError } from '../../config/usage-error.js';
import { type Revocable, revoke } from '../../hub/owner.js';
import { type CommonOptions, defineCommand } from '../command.js';
import { nameIn, reasonIn } from './names.js';
import { hubFolder, withRegistry } from './state.js';

interface RevokeOptions extends CommonOptions {
  readonly key?: string;
  readonly org?: string;
  readonly member?: string;
  readonly reason?: string;
}

export const revokeCommand = defineCommand(
  'revoke',
  'Revoke a key, remove a member, or close an organisation.',
  'goodguest hub revoke --org research --member laptop-1',
)
  .option('--key <id>', 'revoke this key')
  .option('--org <name>', 'close this organisation, or with --member remove one member of it')
  .option('--member <name>', 'the member to remove')
  .option('--reason <text>', "why; the edge's operator is shown it")
  .action((_, self: Command) => {
    const options = self.optsWithGlobals<RevokeOptions>();
    const what = revocableIn(options);
    const note = options.reason === undefined ? undefined : reasonIn(options.reason);
    withRegistry(hubFolder(options), (registry, now) => {
      const keyIds = revoke(registry, what, now, note);
      if ('member' in what) console.log(`Removed ${what.member} from ${what.organisation}.`);
      else if ('organisation' in what) console.log(`Closed ${what.organisation}.`);
      console.log(keyIds.map((id) => `Revoked ${id}`).join('\n') || 'No key was left to revoke.');
    });
  });

function revocableIn({ key, org, member }: RevokeOptions): Revocable {
  if (key !== undefined && org === undefined && member === undefined) return { keyId: key.trim() };
  if (key !== undefined || org === undefined)
    throw new UsageError('Give either --key, or --org with or without --member.');
  const organisation = nameIn(org, '--org');
  // An empty --member, as from an unset variable, must not close the whole organisation.
  return member === undefined ? { organisation } : { organisation, member: nameIn(member, '--member') };
}
