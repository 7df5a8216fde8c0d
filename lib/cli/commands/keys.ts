import type { Command } from 'commander';
import { UsageError, warn } from '../../config/errors.js';
import type { Settings } from '../../config/schema.js';
import { CredentialReader, publicKeysOf } from '../../identity/credentials.js';
import { type Enrolment, enrolmentFile } from '../../identity/enrolment/record.js';
import { rotate } from '../../identity/enrolment/rotation.js';
import { updateStanding } from '../../identity/enrolment/standing.js';
import { readKeyFile } from '../../identity/keys/formats.js';
import {
  isHeld,
  type KeyRing,
  listedAt,
  listedUntil,
  ROTATION_SECONDS,
  signingAt,
} from '../../identity/keys/ring.js';
import { KeyStore } from '../../identity/keys/store.js';
import { PUBLISH_AGAIN, readPublication } from '../../identity/publish/record.js';
import { directoryBody } from '../../signature/directory.js';
import { generateKey, type SigningKey } from '../../signature/key.js';
import { formatSeconds, toSeconds } from '../../signature/lifetimes.js';
import { defineCommand, settingsFor } from '../command.js';
import { chosenIdentity, type IdentityFlags, withAgentFlag } from '../identity-flags.js';
import { table } from '../table.js';

interface Options extends IdentityFlags {
  readonly json?: boolean;
  readonly now?: boolean;
}

interface Row {
  readonly keyId: string;
  readonly state: 'signing' | 'waiting' | 'retiring' | 'listed' | 'offered' | 'revoked';
  readonly signsFrom?: string;
  readonly listedUntil?: string;
  readonly revokedAt?: string;
}

const AT_ONCE = 'sign with it at once; sites that hold a copy of the directory reject it for up to an hour';

function subcommand(name: string, description: string, example: string): Command {
  const made = withAgentFlag(defineCommand(name, description, example));
  command.addCommand(made);
  return made.option('--json', 'print the keys as one JSON object');
}

export const command = withAgentFlag(
  defineCommand('keys', "List, rotate, import, revoke or export this proxy's keys.", 'goodguest keys rotate'),
);

subcommand('list', 'Show each key and what it is doing.', 'goodguest keys list').action(
  (_, self: Command) => {
    const options = self.optsWithGlobals<Options>();
    print(identitySettingsFor(options), options);
  },
);

subcommand(
  'rotate',
  'Make a new key, which signs once it has been listed for an hour.',
  'goodguest keys rotate',
)
  .option('--now', AT_ONCE)
  .action((_, self: Command) => rotateTo(undefined, self.optsWithGlobals()));

subcommand('import', 'Rotate to a key of your own.', 'goodguest keys import key.pem')
  .argument('<file>', 'an Ed25519 private key, as a JWK or in PEM')
  .option('--now', AT_ONCE)
  .action((file: string, _, self: Command) => {
    const [key, ...others] = readKeyFile(file);
    if (!key || others.length > 0) throw new UsageError(`${file} holds several keys; import one at a time.`);
    return rotateTo(key, self.optsWithGlobals());
  });

subcommand(
  'revoke',
  'Unlist a key and delete it. If it was signing, another takes over at once.',
  'goodguest keys revoke KEY_ID',
)
  .argument('<key-id>', 'as "goodguest keys list" shows it')
  // One id in 64 starts with "-".
  .allowUnknownOption()
  .action((keyId: string, _, self: Command) => {
    const options = self.optsWithGlobals<Options>();
    const settings = identitySettingsFor(options);
    if (enrolmentFile(settings.stateDir).read()) {
      throw new UsageError(
        'An edge is revoked whole, since a stolen key can add others: run "goodguest disconnect" and connect again. To replace a key that is not stolen, run "goodguest keys rotate".',
      );
    }
    ownStore(settings).revoke(keyId.trim(), toSeconds(Date.now()));
    print(settings, options);
    const published = readPublication(settings);
    if (published)
      warn(`Sites go by the keys at ${published.url} until you ${PUBLISH_AGAIN}${agentHint(options)}.`);
  });

subcommand(
  'export',
  'Print the public half of every key, past and present, as a JWK Set for "goodguest verify --keys".',
  'goodguest keys export > our-keys.json',
).action((_, self: Command) => {
  const settings = identitySettingsFor(self.optsWithGlobals());
  const keys = publicKeysOf(settings, toSeconds(Date.now()));
  if (keys.length === 0) {
    throw new UsageError(
      `There is no key in ${settings.stateDir}; give the proxy's --config or --state-dir, or for a hub run "goodguest hub export".`,
    );
  }
  console.log(directoryBody(keys));
});

function identitySettingsFor(options: Options): Settings {
  return chosenIdentity(options, settingsFor(options));
}

function agentHint({ agent }: Options): string {
  return agent === undefined ? '' : `, each with --agent ${agent}`;
}

/** Rotates to `key`, or else to a new one. */
async function rotateTo(key: SigningKey | undefined, options: Options): Promise<void> {
  const settings = identitySettingsFor(options);
  const wait = options.now ? 0 : ROTATION_SECONDS;
  const enrolment = enrolmentFile(settings.stateDir).read();
  const published = enrolment ? undefined : readPublication(settings);
  if (enrolment) {
    const failure = await rotateAtHub(enrolment, key, wait, settings);
    if (failure) {
      console.error(`Not rotated. ${failure}`);
      process.exitCode = 1;
      return;
    }
  } else {
    const [store, now] = [ownStore(settings), toSeconds(Date.now())];
    if (!key) store.open(now);
    store.add(key ?? generateKey(), now, published && !options.now ? Infinity : wait);
  }
  print(settings, options);
  if (!published) return;
  const outlook = options.now ? 'Sites reject the new key until' : 'The new key signs an hour after';
  warn(`${outlook} ${published.url} lists it, so ${PUBLISH_AGAIN}${agentHint(options)}.`);
}

async function rotateAtHub(
  recorded: Enrolment,
  key: SigningKey | undefined,
  wait: number,
  settings: Settings,
): Promise<string | undefined> {
  const context = { settings, now: Date.now };
  // This renews the old key's proof, which has to last through the wait.
  const { enrolment, failure } = await updateStanding(enrolmentFile(settings.stateDir), recorded, context);
  if (enrolment.revoked)
    return `The hub revoked this edge (${enrolment.revoked.reason}); run "goodguest connect" with a new invitation.`;
  return failure ?? rotate(enrolment, key, wait, context);
}

function ownStore({ stateDir, identity }: Settings): KeyStore {
  if (identity.keyFile) {
    throw new UsageError(
      `The keys are in identity.keyFile, so edit ${identity.keyFile}: every key in it is listed, and the first signs.`,
    );
  }
  return new KeyStore(stateDir);
}

function print({ stateDir, identity }: Settings, { json }: Options): void {
  const now = toSeconds(Date.now());
  const { ring, enrolment } = new CredentialReader(stateDir).read(identity.keyFile, now);
  const revoked = enrolment || identity.keyFile ? [] : new KeyStore(stateDir).reread().revoked;
  const keys: Row[] = [
    ...(enrolment ? edgeRows(enrolment, ring, now) : rowsOf(ring, now)),
    ...revoked.map(({ keyId, revokedAt }): Row => ({
      keyId,
      state: 'revoked',
      revokedAt: formatSeconds(revokedAt),
    })),
  ];
  const cells = keys.map((row) => [
    row.keyId,
    row.state,
    row.signsFrom ?? (row.state === 'waiting' ? 'an hour after it is live' : ''),
    row.listedUntil ?? row.revokedAt ?? '',
  ]);
  console.log(
    json ? JSON.stringify({ keys }) : table([['KEY', 'STATE', 'SIGNS FROM', 'LISTED UNTIL'], ...cells]),
  );
}

function edgeRows({ revoked, offered, retired = [] }: Enrolment, ring: KeyRing, now: number): Row[] {
  if (revoked) return ring.map(({ key }) => ({ keyId: key.id, state: 'revoked' }));
  // The hub lists a key whose time is up until the edge has told it so.
  const overdue = ring.filter((entry) => now >= listedUntil(ring, entry)).map(({ key }) => key.id);
  return [
    ...[...retired, ...overdue].map((keyId): Row => ({ keyId, state: 'retiring' })),
    ...rowsOf(ring, now),
    ...(offered ? [{ keyId: offered.id, state: 'offered' as const }] : []),
  ];
}

function rowsOf(ring: KeyRing, now: number): Row[] {
  const signing = signingAt(ring, now);
  const time = (seconds: number): string | undefined =>
    seconds > 0 && seconds < Infinity ? formatSeconds(seconds) : undefined;
  return listedAt(ring, now).map((entry) => {
    const upcoming = entry.signsFrom === Infinity && !isHeld(entry) ? 'listed' : 'waiting';
    return {
      keyId: entry.key.id,
      state: entry === signing ? 'signing' : entry.signsFrom <= now ? 'retiring' : upcoming,
      signsFrom: time(entry.signsFrom),
      listedUntil: time(listedUntil(ring, entry)),
    };
  });
}
