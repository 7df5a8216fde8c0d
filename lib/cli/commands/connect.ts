import { UsageError } from '../../config/errors.js';
import { parsePublishedOrigin } from '../../config/hosts.js';
import { readTextFile } from '../../config/text-file.js';
import { withHubName } from '../../identity/credentials.js';
import { connect } from '../../identity/enrolment/connect.js';
import { forTerminal } from '../../refusal/escape.js';
import { type CommonOptions, defineCommand, settingsFor } from '../command.js';

interface Options extends CommonOptions {
  readonly token?: string;
  readonly tokenFile?: string;
}

const MAX_TOKEN_LENGTH = 200;

export const command = defineCommand(
  'connect',
  "Enrol this proxy at a hub, which publishes its key under the hub's name.",
  'goodguest connect https://hub.example.com --token "$TOKEN"',
)
  .argument('<hub-url>', "the hub's origin")
  .option('--token <token>', 'the invitation, from "goodguest hub invite"')
  .option('--token-file <file>', 'a file that holds it, which keeps it out of the process list')
  .action(async (address: string, options: Options) => {
    const hubUrl = parsePublishedOrigin(address.trim());
    if (!hubUrl) {
      throw new UsageError(
        "A hub's URL is an https origin with no path, such as https://hub.example.com (http only for loopback).",
      );
    }
    const settings = settingsFor(options);
    const formerName = withHubName(settings).identity.productToken;
    const result = await connect(settings, hubUrl, tokenIn(options));
    if ('failure' in result) {
      console.error(`Not connected. ${result.failure}`);
      process.exitCode = 1;
      return;
    }
    const { member, organisation, key, productToken } = result;
    console.log(forTerminal(`Enrolled at ${hubUrl} for ${member} of ${organisation}.`));
    console.log(`Requests now go out as ${productToken}, signed with the key ${key.id}.`);
    if (productToken !== formerName) {
      console.log(
        `A proxy that is running as ${formerName} refuses requests until it gets SIGHUP or is restarted.`,
      );
    }
  });

function tokenIn({ token, tokenFile }: Options): string {
  if ((token === undefined) === (tokenFile === undefined))
    throw new UsageError('Give either --token or --token-file.');
  const text = (token ?? readTextFile(tokenFile ?? '', 'the token file')).trim();
  if (!/^\S+$/.test(text) || text.length > MAX_TOKEN_LENGTH) {
    throw new UsageError('That is not a token: "goodguest hub invite" prints one, as a single word.');
  }
  return text;
}
