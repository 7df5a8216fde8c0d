import { isIP } from 'node:net';
import { splitBypass } from '../proxy.cjs';

const PROXY_FLAG = /^--?(no-proxy-server|proxy-(server|bypass-list|pac-url|auto-detect))(=|$)/;

// Chromium would try https first, and take the proxy's refusal for a sign that the site has it.
const DISABLED_FEATURES = ['HttpsUpgrades', 'HttpsFirstBalancedModeAutoEnable'];

/** The value of a flag, or '' if it has none. As in Chromium, the last of its kind counts. */
export function flagValue(args: readonly string[], name: string): string | undefined {
  return args.findLast((arg) => arg === name || arg.startsWith(`${name}=`))?.slice(name.length + 1);
}

/** `args`, with `added` and with flags that leave the browser no way out but `relay` and `NO_PROXY`. */
export function confined(
  args: readonly string[],
  relay: string,
  bypassEntries: readonly string[],
  added: readonly string[],
): string[] {
  const disabled = [flagValue(args, '--disable-features'), ...DISABLED_FEATURES].filter(Boolean);
  const kept = args.filter((arg) => !PROXY_FLAG.test(arg) && !arg.startsWith('--disable-features='));
  // A launcher such as xvfb-run has arguments of its own, which come before the browser's.
  const position = Math.max(
    1,
    kept.findIndex((arg) => arg.startsWith('--remote-debugging-')),
  );
  return kept.toSpliced(
    position,
    0,
    `--proxy-server=${relay}`,
    // Chromium exempts loopback unless told not to.
    `--proxy-bypass-list=${['<-loopback>', ...bypassEntries.flatMap(bypassRules)].join(';')}`,
    // WebRTC's UDP heeds no proxy. The full browser reads the first flag, and the headless shell the second.
    '--webrtc-ip-handling-policy=disable_non_proxied_udp',
    '--force-webrtc-ip-handling-policy=disable_non_proxied_udp',
    `--disable-features=${disabled.join(',')}`,
    ...added,
  );
}

/** An entry of `NO_PROXY` in Chromium's syntax, in which a name does not cover the names below it. */
function bypassRules(entry: string): string[] {
  if (entry === '*') return [entry];
  const [name, port] = splitBypass(entry);
  const suffix = port ? `:${port}` : '';
  if (isIP(name)) return [`${isIP(name) === 6 ? `[${name}]` : name}${suffix}`];
  // Chromium cannot tie a range to a port, and the wider rule would let too much out.
  if (name.includes('/')) return port ? [] : [name];
  const domain = name.replace(/^\*?\./, '');
  return /^[\w.-]+$/.test(domain) ? [`${domain}${suffix}`, `*.${domain}${suffix}`] : [];
}
