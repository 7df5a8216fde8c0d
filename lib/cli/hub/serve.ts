import type { Command } from 'commander';
import { registryPath } from '../../hub/registry.js';
import { startHub } from '../../hub/server.js';
import { DIRECTORY_PATH } from '../../signature/base.js';
import { type CommonOptions, defineCommand, settingsFor } from '../command.js';
import { table } from '../table.js';

interface ServeOptions extends CommonOptions {
  readonly listen?: string;
  readonly url?: string;
  readonly contact?: string;
  readonly productToken?: string;
  readonly trustForwardedFor?: boolean;
}

export const SERVE_EXAMPLE = 'goodguest hub serve --listen 127.0.0.1:8081 --url https://hub.example.com';

export const serveCommand = defineCommand('serve', 'Run a hub. TLS ends in front of it.', SERVE_EXAMPLE)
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
