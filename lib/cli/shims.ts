import { resolve } from 'node:path';
import { shimVariables } from '../preload/node/environment.cjs';
import { writeShims } from '../preload/shims.js';
import { defineCommand } from './command.js';

export const command = defineCommand(
  'shims',
  'Write the Node and Python shims to a folder, for an agent that has no goodguest installed.',
  'goodguest shims ./shims',
)
  .argument('<dir>', 'where to write node/ and python/')
  .action((dir: string) => {
    const folder = resolve(dir);
    writeShims(folder);
    console.error(
      `Wrote the shims to ${folder}. Give the agent these, beside the proxy variables (as an env file, or quoted in a shell):`,
    );
    for (const [name, value] of Object.entries(shimVariables({}, folder))) console.log(`${name}=${value}`);
  });
