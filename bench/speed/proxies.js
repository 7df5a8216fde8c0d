import { chmodSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { bin, loopbackSettings } from '../../test/support/commands.js';
import { folder, save } from '../../test/support/files.js';
import { closedAddress } from '../../test/support/site.js';
import { start } from '../support/processes.js';
import { listening } from './listening.js';

const BARE_PROXY = fileURLToPath(import.meta.resolve('./bare-proxy.js'));
const FLOOR = fileURLToPath(import.meta.resolve('./floor.js'));

// Loading extra authorities slows Node's start, so only a scenario that needs them has them.
export const WITHOUT_CERTS = { env: { NODE_EXTRA_CA_CERTS: undefined } };
const trusting = (tls) => (tls ? {} : WITHOUT_CERTS);

const STARTERS = {
  /** Default settings but for `overrides`, so every check, the history and the page cache are on. */
  async goodguest(listen, { tls, profile, overrides, command = bin }) {
    const [stateDir, identity] = [folder(), await closedAddress()];
    const auditFile = join(stateDir, 'audit.jsonl');
    const settings = {
      ...overrides,
      listen,
      stateDir,
      identity: { listen: identity },
      audit: { file: auditFile },
    };
    const configFile = save('goodguest.yaml', loopbackSettings(settings));
    const args = [command, 'serve', '--config', configFile];
    if (profile)
      args.unshift('--cpu-prof', `--cpu-prof-dir=${profile.folder}`, `--cpu-prof-name=${profile.name}`);
    return {
      startedAt: performance.now(),
      ...start(process.execPath, args, trusting(tls)),
      stateDir,
      configFile,
      auditFile,
      identityUrl: `http://${identity}`,
      discard: () => rmSync(stateDir, { recursive: true }),
    };
  },

  baseline: (listen, { tls, baseline }) => STARTERS.goodguest(listen, { tls, command: baseline }),

  async Squid(listen, { site, refused, cached, onDisk }) {
    const file = join(site.home, 'squid.conf');
    const cacheDir = mkdtempSync(join(site.home, 'squid-'));
    chmodSync(cacheDir, 0o777);
    writeFileSync(
      file,
      `http_port ${listen}
${refused ? 'acl private urlpath_regex ^/private/\nhttp_access deny private' : ''}
http_access allow all
${cached ? 'cache_mem 32 MB' : 'cache deny all\ncache_mem 0'}
${onDisk ? `cache_dir ufs ${cacheDir} 1024 16 16` : ''}
access_log none
cache_log /dev/null
pid_filename none
netdb_filename none
pinger_enable off
dns_nameservers 127.0.0.1
visible_hostname localhost
max_filedescriptors 16384
shutdown_lifetime 0 seconds
tls_outgoing_options cafile=${join(site.home, 'site.pem')}
`,
    );
    const args = ['-N', '-d', '0', '-n', `bench${process.pid}`, '-f', file];
    if (onDisk) await start('squid', [...args, '-z']).ended;
    return { ...start('squid', args), discard: () => rmSync(cacheDir, { recursive: true }) };
  },

  floor: (listen, { tls }) => start(process.execPath, [FLOOR, listen], trusting(tls)),

  'http-proxy': (listen, { tls }) => start(process.execPath, [BARE_PROXY, listen], trusting(tls)),
};

/** A fresh process, so that its peak memory belongs to one measurement. */
export async function startProxy(name, options) {
  const address = await closedAddress();
  const proxy = await STARTERS[name](address, options);
  await listening(proxy, address);
  return { ...proxy, url: `http://${address}` };
}
