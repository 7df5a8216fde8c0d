import { existsSync } from 'node:fs';
import type { Command } from 'commander';
import { UsageError } from '../../config/errors.js';
import { invite, listEdges, listInvitations, type RevocationTarget, revoke } from '../../hub/owner.js';
import { everyKey } from '../../hub/publication.js';
import { HubRegistry, MAX_EDGES, registryPath } from '../../hub/registry.js';
import { startHub } from '../../hub/server.js';
import { DIRECTORY_PATH } from '../../signature/base.js';
import { directoryBody } from '../../signature/directory.js';
import { DAY_SECONDS, formatSeconds, toSeconds } from '../../signature/lifetimes.js';
import { type CommonOptions, defineCommand, settingsFor } from '../command.js';
import { table } from '../table.js';

interface ServeOptions extends CommonOptions {
  readonly listen?: string;
  readonly url?: string;
  readonly contact?: string;
  readonly productToken?: string;
  readonly trustForwardedFor?: boolean;
}

const SERVE_EXAMPLE = 'goodguest hub serve --listen 127.0.0.1:8081 --url https://hub.example.com';

const serveCommand = defineCommand('serve', 'Run a hub. TLS ends in front of it.', SERVE_EXAMPLE)
  .option('--listen <address>', 'HOST:PORT to listen on (identity.listen)')
  .option('--url <origin>', 'the public https origin (identity.url)')
  .option('--contact <uri>', 'where publishers can write (identity.contact)')
  .option('--product-token <token>', 'the name that every edge goes by (identity.productToken)')
  .option('--trust-forwarded-for', "take callers' addresses from the X-Forwarded-For that your front sets")
  .action(async (_, self: Command) => {
    const options = self.optsWithGlobals<ServeOptions>();
    const settings = settingsFor(options, {
      'identity.listen': options.listen,
      'identity.url': options.url,
      'identity.contact': options.contact,
      'identity.productToken': options.productToken,
    });
    const hub = await startHub(settings, {
      log: (event) => console.log(JSON.stringify(event)),
      warn: console.error,
      trustForwardedFor: options.trustForwardedFor,
    });
    for (const signal of ['SIGTERM', 'SIGINT']) process.once(signal, () => void hub.close());
    const facts = [
      ['Listening', hub.listenerUrl],
      ['Name', settings.identity.productToken],
      ['Directory', hub.url + DIRECTORY_PATH],
      ['Database', registryPath(settings.stateDir)],
    ];
    console.error(`${table(facts)}\nInvite an edge with: goodguest hub invite --org NAME --member NAME`);
  });

interface InviteOptions extends CommonOptions {
  readonly org: string;
  readonly member: string;
  readonly expires: string;
  readonly reopen?: boolean;
}

const UNIT_SECONDS: Record<string, number> = { s: 1, m: 60, h: 3600, d: DAY_SECONDS };
const MAX_INVITATION_DAYS = 30;

const inviteCommand = defineCommand(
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
      organisation: textIn(options.org, '--org'),
      member: textIn(options.member, '--member'),
    };
    const seconds = secondsIn(options.expires);
    withRegistry(settingsFor(options).stateDir, (registry, now) => {
      console.log(invite(registry, invitee, now + seconds, options.reopen, now));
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
  if (seconds > 0 && seconds <= MAX_INVITATION_DAYS * DAY_SECONDS) return seconds;
  throw new UsageError(`--expires takes a time such as 30m, 12h or 7d, and ${MAX_INVITATION_DAYS}d at most.`);
}

const listCommand = defineCommand('list', 'Show the edges and the open invitations.', 'goodguest hub list')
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
        ...edges.map(({ organisation, member, keyId, state, seenAt, reason = '' }) => {
          return [organisation, member, keyId, state, formatSeconds(seenAt), reason];
        }),
        ...invitations.map(({ organisation, member, expiresAt }) => {
          return [organisation, member, '', 'invited', '', `until ${formatSeconds(expiresAt)}`];
        }),
      ];
      const listed = new Set(registry.listed(now).map(({ edgeId }) => edgeId));
      console.log(`${table(rows)}\n\nListed: ${listed.size} of ${MAX_EDGES} edges at most.`);
    });
  });

const exportCommand = defineCommand(
  'export',
  'Print every public key that the hub has listed, as a JWK Set for "goodguest verify --keys".',
  'goodguest hub export > hub-keys.json',
).action((_, self: Command) => {
  withRegistry(hubFolder(self.optsWithGlobals()), (registry, now) =>
    console.log(directoryBody(everyKey(registry, now))),
  );
});

interface RevokeOptions extends CommonOptions {
  readonly key?: string;
  readonly org?: string;
  readonly member?: string;
  readonly reason?: string;
}

const revokeCommand = defineCommand(
  'revoke',
  'Revoke an edge, remove a member, or close an organisation.',
  'goodguest hub revoke --org research --member laptop-1',
)
  .option('--key <id>', 'revoke the edge that has or had this key, with all its keys')
  .option('--org <name>', 'close this organisation, or with --member remove one member of it')
  .option('--member <name>', 'the member to remove')
  .option('--reason <text>', "why; the edge's operator is shown it")
  .action((_, self: Command) => {
    const options = self.optsWithGlobals<RevokeOptions>();
    const what = revocationTargetIn(options);
    const note = options.reason === undefined ? undefined : textIn(options.reason, '--reason', 200);
    withRegistry(hubFolder(options), (registry, now) => {
      const keyIds = revoke(registry, what, now, note);
      if ('member' in what) console.log(`Removed ${what.member} from ${what.organisation}.`);
      else if ('organisation' in what) console.log(`Closed ${what.organisation}.`);
      console.log(keyIds.map((id) => `Revoked ${id}`).join('\n') || 'No key was left to revoke.');
    });
  });

function revocationTargetIn({ key, org, member }: RevokeOptions): RevocationTarget {
  if (key !== undefined && org === undefined && member === undefined) return { keyId: key.trim() };
  if (key !== undefined || org === undefined)
    throw new UsageError('Give either --key, or --org with or without --member.');
  const organisation = textIn(org, '--org');
  // An empty --member, as from an unset variable, must not close the whole organisation.
  return member === undefined ? { organisation } : { organisation, member: textIn(member, '--member') };
}

/** The state folder of a hub that exists, so that a mistyped one does not pass for an empty hub. */
function hubFolder(options: CommonOptions): string {
  const { stateDir } = settingsFor(options);
  if (existsSync(registryPath(stateDir))) return stateDir;
  throw new UsageError(
    `There is no hub in ${stateDir}; give the --state-dir that "goodguest hub serve" has.`,
  );
}

function withRegistry(stateDir: string, work: (registry: HubRegistry, now: number) => void): void {
  const registry = new HubRegistry(stateDir);
  try {
    work(registry, toSeconds(Date.now()));
  } finally {
    registry.close();
  }
}

/** The default limit is that of an organisation's or a member's name. */
function textIn(given: string, flag: string, maxLength = 64): string {
  const text = given.trim().normalize();
  if (text.length > 0 && text.length <= maxLength && !/[\p{C}\p{Zl}\p{Zp}]/u.test(text)) return text;
  throw new UsageError(`${flag} takes 1 to ${maxLength} printable characters.`);
}

export const command = defineCommand(
  'hub',
  'Run and manage a hub: one name and one key directory for many proxies.',
  SERVE_EXAMPLE,
)
  .addCommand(serveCommand)
  .addCommand(inviteCommand)
  .addCommand(listCommand)
  .addCommand(revokeCommand)
  .addCommand(exportCommand);
