import { disconnect } from '../../identity/enrolment/connect.js';
import { type CommonOptions, defineCommand, settingsFor } from '../command.js';

export const command = defineCommand(
  'disconnect',
  "Take this proxy's key out of its hub's directory, and delete it.",
  'goodguest disconnect',
)
  .option('--force', 'delete the key even if the hub cannot be told')
  .action(async (options: CommonOptions & { force?: boolean }) => {
    const result = await disconnect(settingsFor(options), options.force ?? false);
    if (!result) return console.log('This proxy is not connected to a hub.');
    const { hubUrl, keyId, failure } = result;
    if (!failure)
      return console.log(`Disconnected from ${hubUrl}: the key ${keyId} is unlisted and deleted.`);
    if (options.force) {
      console.error(failure);
      console.log(
        `The key is deleted. The hub lists it for up to a week, unless its owner revokes ${keyId ?? 'it'}.`,
      );
      return;
    }
    console.error(`${failure}\nThe hub may still list the key, so it is kept: try again, or add --force.`);
    process.exitCode = 1;
  });
