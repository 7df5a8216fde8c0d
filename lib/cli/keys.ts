import type { Command } from 'commander';
import type { Settings } from '../config/schema.js';
import { UsageError } from '../config/usage-error.js';
import { CredentialReader } from '../identity/credentials.js';
import { enrolmentFile } from '../identity/enrolment/record.js';
import { readKeyFile } from '../identity/keys/key-file.js';
import { listedAt, listedUntil, type Ring, ROTATION_SECONDS, signingAt } from '../identity/keys/ring.js';
import { KeyStore } from '../identity/keys/store.js';
import { formatSeconds, toSeconds } from '../signature/lifetimes.js';
import { generateKey, type SigningKey } from '../signature/signing-key.js';
import { type CommonOptions, defineCommand, settingsFor } from './command.js';
import { table } from './table.js';

interface Options extends CommonOptions {
  readonly json?: boolean;
  readonly now?: boolean;
}

interface Row {
  readonly keyId: string;
  readonly state: 'signing' | 'waiting' | 'retiring' | 'listed' | 'revoked';
  readonly signsFrom?: string;
  readonly listedUntil?: string;
  readonly revokedAt?: string;
}

const AT_ONCE = 'sign with it at once; sites that hold a copy of the directory reject it for up to an hour';

function subcommand(name: string, description: string, example: string): Command {
  const made = defineCommand(name, description, example).option(
    '--json',
    'print the keys as one JSON object',
  );
  command.addCommand(made);
  return made;
}

export const command = defineCommand(
  'keys',
  "List, rotate, import or revoke a standalone proxy's keys.",
  'goodguest keys rotate',
);

subcommand('list', 'Show each key and what it is doing.', 'goodguest keys list').action(
  (_, self: Command) => {
    const options = self.optsWithGlobals<Options>();
    print(settingsFor(options), options);
  },
);

subcommand(
  'rotate',
  'Make a new key, which signs once it has been listed for an hour.',
  'goodguest keys rotate',
)
  .option('--now', AT_ONCE)
  .action((_, self: Command) => {
    change(self, (store, now, options) => {
      store.open(now);
      add(store, generateKey(), now, options);
    });
  });

subcommand('import', 'Rotate to a key of your own.', 'goodguest keys import key.pem')
  .argument('<file>', 'an Ed25519 private key, as a JWK or in PEM')
  .option('--now', AT_ONCE)
  .action((file: string, _, self: Command) => {
    change(self, (store, now, options) => {
      const [key, ...others] = readKeyFile(file);
      if (!key || others.length > 0)
        throw new UsageError(`${file} holds several keys; import one at a time.`);
      add(store, key, now, options);
    });
  });

subcommand(
  'revoke',
  'Unlist a key and delete it. If it was signing, another takes over at once.',
  'goodguest keys revoke KEY_ID',
)
  .argument('<key-id>', 'as "goodguest keys list" shows it')
  // One id in 64 starts with "-".
  .allowUnknownOption()
  .action((keyId: string, _, self: Command) => change(self, (store, now) => store.revoke(keyId.trim(), now)));

function add(store: KeyStore, key: SigningKey, now: number, options: Options): void {
  store.add(key, now, options.now ? 0 : ROTATION_SECONDS);
}

function change(self: Command, work: (store: KeyStore, now: number, options: Options) => void): void {
  const options = self.optsWithGlobals<Options>();
  const settings = settingsFor(options);
  const { stateDir, identity } = settings;
  if (enrolmentFile(stateDir).read()) {
    throw new UsageError(
      'This edge has its key from enrolling at a hub; for a new one, disconnect and connect again.',
    );
  }
  if (identity.keyFile) {
    throw new UsageError(
      `The keys are in identity.keyFile, so edit ${identity.keyFile}: every key in it is listed, and the first signs.`,
    );
  }
  work(new KeyStore(stateDir), toSeconds(Date.now()), options);
  print(settings, options);
}

function print({ stateDir, identity }: Settings, { json }: Options): void {
  const now = toSeconds(Date.now());
  const { ring, enrolment } = new CredentialReader(stateDir).read(identity.keyFile, now);
  const revoked = enrolment || identity.keyFile ? [] : new KeyStore(stateDir).reread().revoked;
  const keys: Row[] = [
    ...(enrolment?.revoked ? [{ keyId: enrolment.key.id, state: 'revoked' as const }] : rowsOf(ring, now)),
    ...revoked.map(({ keyId, revokedAt }): Row => ({
      keyId,
      state: 'revoked',
      revokedAt: formatSeconds(revokedAt),
    })),
  ];
  const cells = keys.map((row) => [
    row.keyId,
    row.state,
    row.signsFrom ?? '',
    row.listedUntil ?? row.revokedAt ?? '',
  ]);
  console.log(
    json ? JSON.stringify({ keys }) : table([['KEY', 'STATE', 'SIGNS FROM', 'LISTED UNTIL'], ...cells]),
  );
}

function rowsOf(ring: Ring, now: number): Row[] {
  const signing = signingAt(ring, now);
  const time = (seconds: number): string | undefined =>
    seconds > 0 && seconds < Infinity ? formatSeconds(seconds) : undefined;
  return listedAt(ring, now).map((entry) => {
    const upcoming = entry.signsFrom === Infinity ? 'listed' : 'waiting';
    return {
      keyId: entry.key.id,
      state: entry === signing ? 'signing' : entry.signsFrom <= now ? 'retiring' : upcoming,
      signsFrom: time(entry.signsFrom),
      listedUntil: time(listedUntil(ring, entry)),
    };
  });
}
