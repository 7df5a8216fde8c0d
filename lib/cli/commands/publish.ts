import { UsageError, warn } from '../../config/errors.js';
import { identityOf } from '../../config/identities.js';
import type { Settings } from '../../config/schema.js';
import { CredentialReader, publicKeysOf } from '../../identity/credentials.js';
import { KeyStore } from '../../identity/keys/store.js';
import { nginxLocations } from '../../identity/publish/host-rules.js';
import { ownDirectory, PROOF_DAYS } from '../../identity/publish/pages.js';
import {
  basePathOf,
  DICTIONARY_LIMITS,
  formOf,
  noContactWarning,
  profileOf,
} from '../../identity/publish/profile.js';
import { publicationFile, readPublication } from '../../identity/publish/record.js';
import { isWithin, keysPublishedIn, urlPublishedIn, writeSite } from '../../identity/publish/site-folder.js';
import { forTerminal } from '../../refusal/escape.js';
import { thumbprint } from '../../signature/key.js';
import { formatSeconds, toSeconds } from '../../signature/lifetimes.js';
import { defineCommand, settingsFor } from '../command.js';
import { chosenIdentity, type IdentityFlags, withAgentFlag } from '../identity-flags.js';

interface Options extends IdentityFlags {
  readonly days: number;
}

const MAX_DAYS = 3650;

export const command = withAgentFlag(
  defineCommand(
    'publish',
    'Write the key directory, the agent card and the bot page into the folder of a static site.',
    'goodguest publish site/',
  ),
)
  .argument('<dir>', 'the folder that identity.url serves')
  .option('--days <days>', 'how long the proofs last', parseDays, PROOF_DAYS)
  .action(publish);

function parseDays(text: string): number {
  const days = Number(text);
  if (Number.isInteger(days) && days >= 1 && days <= MAX_DAYS) return days;
  throw new UsageError(`--days takes a whole number from 1 to ${MAX_DAYS}.`);
}

function publish(folder: string, options: Options): void {
  const all = settingsFor(options);
  const settings = chosenIdentity(options, all);
  const { stateDir, identity } = settings;
  const { url, keyFile } = identity;
  const now = toSeconds(Date.now());
  const credentials = new CredentialReader(stateDir).read(keyFile, now);
  if (credentials.enrolment)
    throw new UsageError(`This edge's key is published by its hub, ${credentials.enrolment.hubUrl}.`);
  if (url === undefined) {
    throw new UsageError(
      settings.stateDir === all.stateDir
        ? 'There is no URL to publish at. Run "goodguest init --url https://example.com", or set identity.url.'
        : `There is no URL to publish at. Set agents.${options.agent}.identity.url.`,
    );
  }
  requireSafeFolder(folder, url, all);

  const isFirst = readPublication(settings) === undefined;
  const directory = ownDirectory(credentials.ring, url, now, options.days);
  const { keyIds, proofsExpire } = directory;
  const ownIds = publicKeysOf(settings, now).map(({ jwk }) => thumbprint(jwk));
  const foreignIds = keysPublishedIn(folder).filter((id) => !ownIds.includes(id));
  const site = writeSite(folder, { profile: profileOf(settings, url), directory });
  publicationFile(stateDir).update(() => ({ url, keyIds, proofsExpire }));
  // A rotation that is under way can no longer count on the listener to list its key.
  if (isFirst && keyFile === undefined) new KeyStore(stateDir).schedule([], now, 0);
  for (const id of foreignIds) {
    warn(
      `${folder} listed the key ${id}, which ${stateDir} never held. Once you deploy, sites reject whatever signs with it. If it is in use, publish again from the machine that has it.`,
    );
  }

  const basePath = basePathOf(url);
  const report = [
    `Wrote the identity of ${identity.productToken} into ${folder}:`,
    ...site.files.map((file) => `  ${file}`),
    `Deploy the folder at ${url}, then run "goodguest status${options.agent ? ` --agent ${options.agent}` : ''}".`,
    `Publish again before ${formatSeconds(proofsExpire).slice(0, 10)}, and after each change of key.`,
    ...site.notes,
    ...(basePath
      ? [`Hosts read _headers and .nojekyll only at a site's root, which ${basePath} may not be.`]
      : []),
    ...(identity.contact ? [] : [noContactWarning(url, 'identity.contact')]),
    '',
    formOf(identity.form, url) === 'dictionary'
      ? 'Requests are signed in the dictionary form, which allows a path and needs no headers from the host.'
      : 'If the host sets no headers, as on GitHub Pages, set identity.form to dictionary.',
    DICTIONARY_LIMITS,
    '',
    'Cloudflare Pages and Netlify read _headers. For nginx, put these lines in the server block each time:',
  ];
  // With the report as comments, nginx can include the whole output.
  console.log(report.map((line) => `# ${forTerminal(line)}`.trimEnd()).join('\n'));
  console.log(nginxLocations(site.rules, basePath));
}

function requireSafeFolder(folder: string, url: string, all: Settings): void {
  const identities = [undefined, ...Object.keys(all.agents)].map((agent) => identityOf(all, agent));
  const secrets = [all.stateDir, ...identities.flatMap(({ keyFile }) => keyFile ?? [])];
  const secret = secrets.find((path) => isWithin(folder, path));
  if (secret)
    throw new UsageError(`A deploy of ${folder} would publish the private keys in ${secret}; move them out.`);
  const taken = urlPublishedIn(folder);
  if (taken !== undefined && taken !== url && identities.some((other) => other.url === taken))
    throw new UsageError(`${folder} holds the identity at ${taken}; give the folder that ${url} serves.`);
}
