import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { createInterface } from 'node:readline/promises';
import { stringify } from 'yaml';
import { messageOf, UsageError } from '../../config/errors.js';
import { defaultSettingsPath, isPresent, parseSettings, settingsPath } from '../../config/load.js';
import type { Settings } from '../../config/schema.js';
import { type CommonOptions, defineCommand } from '../command.js';

const QUESTIONS = {
  productToken: 'The name that sites will address in robots.txt, such as FernBot',
  url: 'The https URL of a site of yours, where the key will be published',
  contact: 'An address at which publishers can reach you',
};

type Answers = Partial<Record<keyof typeof QUESTIONS, string>>;

export const command = defineCommand(
  'init',
  'Write the settings file that commands read by default, with a name for your bot.',
  'goodguest init --product-token FernBot --url https://example.com --contact mailto:bots@example.com',
)
  .option('--product-token <name>', 'the name that robots.txt addresses')
  .option('--url <url>', 'the https URL at which you will publish the key')
  .option('--contact <uri>', 'where publishers can complain')
  .action(async (options: CommonOptions & Answers) => {
    const path = settingsPath(options.config) ?? defaultSettingsPath();
    if (isPresent(path)) throw new UsageError(`${path} exists already, and init never overwrites; edit it.`);
    const answers = { productToken: options.productToken, url: options.url, contact: options.contact };
    const identity = identityFrom(process.stdin.isTTY ? await withMissingAsked(answers) : answers);
    try {
      mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
      // Passwords may be added to it later.
      writeFileSync(path, settingsText(identity, options.stateDir), { flag: 'wx', mode: 0o600 });
    } catch (error) {
      throw new UsageError(`Cannot write ${path}: ${messageOf(error)}.`);
    }
    const reader = options.config ? 'Name it with --config.' : 'Commands read it from now on.';
    const first = identity.url ? '' : 'Set identity.url in it to the https URL of a site of yours. ';
    console.log(`Wrote ${path}. ${reader}
${first}To let sites verify ${identity.productToken}:
  1. Run "goodguest publish DIR", where DIR is the folder that ${identity.url ?? 'your site'} serves.
  2. Deploy the site.
  3. Run "goodguest status".`);
  });

/** Takes a bare host for a URL and a bare e-mail address for a contact, as people type them. */
function identityFrom({ productToken, url, contact }: Answers): Settings['identity'] {
  const identity = {
    productToken,
    url: url?.trim().replace(/^(?!.*:\/)/, 'https://'),
    contact: contact?.trim().replace(/^(?=[^:]+@)/, 'mailto:'),
  };
  return parseSettings({ identity }).identity;
}

async function withMissingAsked(given: Answers): Promise<Answers> {
  const answers = { ...given };
  const terminal = createInterface({ input: process.stdin, output: process.stdout });
  terminal.on('SIGINT', () => process.exit(130));
  try {
    for (const [name, question] of Object.entries(QUESTIONS) as [keyof Answers, string][]) {
      while (answers[name] === undefined) {
        const typed = (await terminal.question(`${question} (Enter skips): `).catch(cancelled)).trim();
        if (!typed) break;
        try {
          identityFrom({ [name]: typed });
          answers[name] = typed;
        } catch (error) {
          console.error(messageOf(error));
        }
      }
    }
    return answers;
  } finally {
    terminal.close();
  }
}

function cancelled(): never {
  throw new UsageError('Nothing was written.');
}

function settingsText({ productToken, url, contact }: Settings['identity'], stateDir?: string): string {
  const setting = (name: string, value: string | undefined, example = ''): string =>
    value ? stringify({ [name]: value }, { lineWidth: 0 }).trimEnd() : `# ${name}: ${example}`;
  const isGitHubPages = url !== undefined && new URL(url).hostname.endsWith('.github.io');
  return `# The settings of goodguest. docs/reference/settings.md lists them all.
${stateDir ? `${setting('stateDir', resolve(stateDir))}\n` : ''}identity:
  # Publishers write rules for this name, so do not change it later.
  ${setting('productToken', productToken)}
  # Where the key is published. Public sites get signatures once this is set.
  ${setting('url', url, 'https://example.com')}
  ${setting('contact', contact, 'mailto:bots@example.com')}
  # For a host that sets no headers, such as GitHub Pages. Cloudflare's verifier does not accept this form.
  ${isGitHubPages ? '' : '# '}form: dictionary
`;
}
