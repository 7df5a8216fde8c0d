import type { Command } from 'commander';
import { UsageError } from '../../config/usage-error.js';
import { invite } from '../../hub/owner.js';
import { DAY_SECONDS, formatSeconds } from '../../signature/lifetimes.js';
import { type CommonOptions, defineCommand, settingsFor } from '../command.js';
import { nameIn } from './names.js';
import { withRegistry } from './state.js';

interface InviteOptions extends CommonOptions {
  readonly org: string;
  readonly member: string;
  readonly expires: string;
  readonly reopen?: boolean;
}

const UNIT_SECONDS: Record<string, number> = { s: 1, m: 60, h: 3600, d: DAY_SECONDS };
const LONGEST_INVITATION_DAYS = 30;

export const inviteCommand = defineCommand(
  'invite',
  'Print a token with which one edge can enrol.',
  'goodguest hub invite --org research --member laptop-1',
)
  .requiredOption('--org <name>', 'the organisation, made if it is new')
  .requiredOption('--member <name>', 'the person or machine that the key is for')
  .option('--expires <time>', 'how long the token lasts, such as 30m, 12h or 7d', '24h')
  .option('--reopen', 'open the organisation again if it was closed')
  .action((_, self: Command) => {
    const options = self.optsWithGlobals<InviteOptions>();
    const invitee = {
      organisation: nameIn(options.org, '--org'),
      member: nameIn(options.member, '--member'),
    };
    const seconds = secondsIn(options.expires);
    withRegistry(settingsFor(options).stateDir, (registry, now) => {
      console.log(invite(registry, invitee, now + seconds, options.reopen));
      const url = registry.name()?.url;
      console.error(
        url
          ? `Good once, until ${formatSeconds(now + seconds)}. On the edge: goodguest connect ${url} --token TOKEN`
          : 'No hub has been served from this state folder yet; the token works only for one that is.',
      );
    });
  });

function secondsIn(text: string): number {
  const [, count, unit = ''] = /^(\d+) ?([smhd])$/.exec(text.trim().toLowerCase()) ?? [];
  const seconds = Number(count) * (UNIT_SECONDS[unit] ?? NaN);
  if (seconds > 0 && seconds <= LONGEST_INVITATION_DAYS * DAY_SECONDS) return seconds;
  throw new UsageError(
    `--expires takes a time such as 30m, 12h or 7d, and ${LONGEST_INVITATION_DAYS}d at most.`,
  );
}
