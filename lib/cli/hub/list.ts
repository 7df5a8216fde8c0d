import type { Command } from 'commander';
import { listEdges, listInvitations } from '../../hub/owner.js';
import { MOST_EDGES } from '../../hub/registry.js';
import { formatSeconds } from '../../signature/lifetimes.js';
import { type CommonOptions, defineCommand } from '../command.js';
import { table } from '../table.js';
import { hubFolder, withRegistry } from './state.js';

export const listCommand = defineCommand(
  'list',
  'Show the edges and the open invitations.',
  'goodguest hub list',
)
  .option('--json', 'print one JSON object')
  .action((_, self: Command) => {
    const options = self.optsWithGlobals<CommonOptions & { json?: boolean }>();
    withRegistry(hubFolder(options), (registry, now) => {
      const [edges, invitations] = [listEdges(registry, now), listInvitations(registry, now)];
      const withTimes = (name: string, value: unknown): unknown =>
        /At$|Until$/.test(name) && typeof value === 'number' ? formatSeconds(value) : value;
      if (options.json) return console.log(JSON.stringify({ edges, invitations }, withTimes));
      const rows = [
        ['ORGANISATION', 'MEMBER', 'KEY', 'STATE', 'LAST SEEN', 'NOTE'],
        ...edges.map((edge) => [
          edge.organisation,
          edge.member,
          edge.keyId,
          edge.state,
          formatSeconds(edge.seenAt),
          edge.reason ?? '',
        ]),
        ...invitations.map(({ organisation, member, expiresAt }) => [
          organisation,
          member,
          '',
          'invited',
          '',
          `until ${formatSeconds(expiresAt)}`,
        ]),
      ];
      console.log(`${table(rows)}\n\nListed: ${registry.listed(now).length} of ${MOST_EDGES} keys at most.`);
    });
  });
