import { isIP } from 'node:net';
import { splitBypass } from '../proxy.cjs';
import { STAND_IN_DOMAIN } from './stand-in.cjs';

const ROUTING_FLAG =
  /^--?(no-proxy-server|proxy-(server|bypass-list|pac-url|auto-detect)|host-resolver-rules)(=|$)/;

const ADDED_TO_LISTS = {
  '--disable-features': [
    // Chromium would try https first, and take the proxy's refusal for a sign that the site has it.
    'HttpsUpgrades,HttpsFirstBalancedModeAutoEnable',
    // With this, a script's request to its own origin gets no remembered password from the stand-in.
    'AvoidCorsURLLoaderRestartOnRedirect',
  ].join(','),
  // Only a secure origin is sent Sec-Fetch-* headers.
  '--unsafely-treat-insecure-origin-as-secure': `*.${STAND_IN_DOMAIN}`,
};

/** The value of a flag, or '' if it has none. As in Chromium, the last of its kind counts. */
export function flagValue(args: readonly string[], name: string): string | undefined {
  return args.findLast((arg) => arg === name || arg.startsWith(`${name}=`))?.slice(name.length + 1);
}

/** `args`, with flags that leave the browser no way out but the `relay`'s address and `NO_PROXY`. */
export function confined(args: readonly string[], relay: string, bypassEntries: readonly string[]): string[] {
  const lists = Object.entries(ADDED_TO_LISTS);
  const kept = args.filter((arg) => !ROUTING_FLAG.test(arg) && !lists.some(([name]) => arg.startsWith(name)));
  const direct = bypassEntries.flatMap(bypassRules);
  // A launcher such as xvfb-run has arguments of its own, which come before the browser's.
  const position = kept.findIndex((arg) => arg.startsWith('--remote-debugging-'));
  return kept.toSpliced(
    Math.max(0, position),
    0,
    `--proxy-server=http://${relay}`,
    // Chromium exempts loopback unless told not to.
    `--proxy-bypass-list=${['<-loopback>', ...direct].join(';')}`,
    // A context can be given a proxy of its own. Whatever that is called, it leads to the relay.
    `--host-resolver-rules=${[`MAP * ${relay}`, ...direct.map(resolverExclusion)].join(',')}`,
    // WebRTC's UDP heeds no proxy. The full browser reads the first flag, and the headless shell the second.
    '--webrtc-ip-handling-policy=disable_non_proxied_udp',
    '--force-webrtc-ip-handling-policy=disable_non_proxied_udp',
    ...lists.map(([name, added]) => `${name}=${[flagValue(args, name), added].filter(Boolean).join(',')}`),
  );
}

/** An entry of `NO_PROXY` in Chromium's syntax, in which a name does not cover the names below it. */
function bypassRules(entry: string): string[] {
  const [name, port] = splitBypass(entry);
  const suffix = port ? `:${port}` : '';
  if (isIP(name)) return [`${isIP(name) === 6 ? `[${name}]` : name}${suffix}`];
  // Chromium cannot tie a range to a port, and the wider rule would let too much out.
  if (name.includes('/')) return port || !/^[\da-f.:]+\/\d+$/.test(name) ? [] : [name];
  return /^[\w.-]+$/.test(name) ? [`${name}${suffix}`, `*.${name}${suffix}`] : [];
}

/** The resolver's rules know neither ports nor ranges. A wider one lets nothing out, as the bypass list still holds. */
function resolverExclusion(bypassRule: string): string {
  if (bypassRule.includes('/')) return bypassRule.includes(':') ? 'EXCLUDE *:*' : 'EXCLUDE *.*.*.*';
  return `EXCLUDE ${bypassRule.replace(/:\d+$/, '').replace(/[[\]]/g, '')}`;
}
