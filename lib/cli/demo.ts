import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { listen, localUrl } from '../config/listen.js';
import { parseSettings } from '../config/load.js';
import { robotsTxt, sampleSite } from '../demo/site.js';
import { show, tour } from '../demo/tour.js';
import { startServing } from '../start.js';
import { createTrust } from '../verifier/verify-request.js';
import { type CommonOptions, defineCommand, settingsFor } from './command.js';

const ANY_PORT = '127.0.0.1:0';
const LOOPBACK = ['127.0.0.1'];

export const command = defineCommand(
  'demo',
  'Show a signed fetch and the main refusals, with a sample site on loopback.',
  'goodguest demo',
).action(async (options: CommonOptions) => {
  // Of the operator's settings the demo takes only the name, and it leaves the state folder alone.
  const { productToken } = settingsFor(options).identity;
  const stateDir = await mkdtemp(join(tmpdir(), 'goodguest-demo-'));
  await demo(productToken, stateDir).finally(() => rm(stateDir, { recursive: true, force: true }));
});

async function demo(productToken: string, stateDir: string): Promise<void> {
  const settings = parseSettings({
    listen: ANY_PORT,
    stateDir,
    identity: { productToken, listen: ANY_PORT },
    admin: { listen: ANY_PORT },
    network: { allowPrivate: LOOPBACK },
    pacing: { maxWaitSeconds: 2.5 },
  });
  const proxy = await startServing(settings, { quiet: true });
  const asked: string[] = [];
  const site = sampleSite(
    productToken,
    createTrust({ agents: [proxy.identityUrl], allowPrivate: LOOPBACK }),
    asked,
  );
  try {
    const siteUrl = localUrl(await listen(site, settings.listen, 'the sample site'));
    show(
      `The proxy is at ${proxy.url}. A sample site is at ${siteUrl}, with this robots.txt:`,
      robotsTxt(productToken).trim().split('\n'),
    );
    await tour(proxy.url, siteUrl);
    show('All that the site was asked for:', asked);
    console.log('Next: "goodguest run -- python agent.py", or "goodguest serve".');
  } finally {
    await proxy.close();
    site.close();
  }
}
