import { daemon, preloading } from '../support/commands.js';
import { closedAddress, startHost } from '../support/site.js';

/** When the files were written. What they hold expires, so commands that read them have their clock set back. */
export const WRITTEN_AT = Date.parse('2025-01-01T00:00:00Z');
export const BUDGET = { currency: 'USD', perPage: 0.01, perDay: 0.01 };
export const HUB = '127.0.0.1:8090';

/** The options for a command whose clock reads `time` now, and runs on from there. */
export const clockAt = (time) =>
  preloading(`
    const RealDate = Date;
    const now = () => RealDate.now() + ${time - Date.now()};
    globalThis.Date = new Proxy(RealDate, {
      construct: (_, args, target) => Reflect.construct(RealDate, args.length > 0 ? args : [now()], target),
      get: (_, name) => (name === 'now' ? now : RealDate[name]),
    });`);

/** The hosts that the stored state speaks of, with the pages that `portsOf` gives each. */
export async function startHosts(t, portsOf) {
  const hosts = {};
  for (const name of ['ruled', 'paced', 'busy', 'marked', 'licensed', 'priced', 'reports'])
    hosts[name] = await startHost(t, `${name}.site.test`, portsOf[name]);
  const connectTo = Object.assign({}, ...Object.values(hosts).map((host) => host.connectTo));
  return { ...hosts, settings: { network: { connectTo }, pacing: { maxWaitSeconds: 0 } } };
}

/** A hub that is known as `HUB`, and the settings with which an edge finds it on its real port. */
export async function startHub(t, stateDir, options) {
  const address = await closedAddress();
  const flags = ['--listen', address, '--url', `http://${HUB}`, '--product-token', 'FernBot'];
  const hub = await daemon(t, ['hub', 'serve', ...flags, '--state-dir', stateDir], /Invite an edge/, options);
  return { ...hub, url: `http://${address}`, settings: { network: { connectTo: { [HUB]: address } } } };
}
