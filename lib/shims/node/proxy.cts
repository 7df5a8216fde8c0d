import { BlockList, isIP } from 'node:net';
import { OwnPorts } from './own-ports.cjs';

export const PROXY_VARIABLES = ['https_proxy', 'HTTPS_PROXY', 'http_proxy', 'HTTP_PROXY'];
export const BYPASS_VARIABLES = ['no_proxy', 'NO_PROXY'];

export interface ProxyConfig {
  readonly url: string;
  /** IPv6 has no brackets. */
  readonly host: string;
  readonly port: number;
  /** The value of `Proxy-Authorization`, where the URL has credentials. */
  readonly authorization?: string;
  /** The entries of `NO_PROXY`. */
  readonly bypassEntries: readonly string[];
  readonly ownPorts: OwnPorts;
  /** Whether `NO_PROXY` names this address. */
  isListed(host: string, port: number): boolean;
  /** Whether a connection may go around the proxy: `NO_PROXY` names it, or it is to the agent's own browser. */
  isDirect(host: string, port: number): boolean;
}

/** The value of the first of `names` that is not blank. */
export function firstSet(environment: NodeJS.ProcessEnv, names: readonly string[]): string | undefined {
  return names.map((name) => environment[name]?.trim()).find(Boolean);
}

/** Like curl, takes `HOST:PORT` for `http://HOST:PORT`. */
export function parseProxy(text: string, bypassList = ''): ProxyConfig | undefined {
  const href = text.includes('://') ? text : `http://${text}`;
  const url = URL.canParse(href) ? new URL(href) : undefined;
  if (url?.protocol !== 'http:' || url.pathname + url.search + url.hash !== '/') return undefined;
  const own = { host: bareHost(url.hostname), port: Number(url.port || 80) };
  const credentials = `${url.username}:${url.password}`;
  const isListed = parseBypassList(bypassList);
  const ownPorts = new OwnPorts(own.port);
  return {
    ...own,
    url: url.href.slice(0, -1),
    authorization: credentials === ':' ? undefined : `Basic ${btoa(toBytes(credentials))}`,
    bypassEntries: entriesOf(bypassList),
    ownPorts,
    isListed,
    isDirect(name, port) {
      const host = bareHost(name);
      if (host === own.host && port === own.port) return false;
      return isListed(host, port) || ownPorts.has(host, port);
    },
  };
}

/** Lower case, with no brackets and no trailing dot. */
export function bareHost(host: string): string {
  return host.toLowerCase().replace(/^\[|[\].]$/g, '');
}

export function authorityOf(host: string, port: number): string {
  return host.includes(':') ? `[${bareHost(host)}]:${port}` : `${host.toLowerCase()}:${port}`;
}

function toBytes(percentEncoded: string): string {
  return percentEncoded.replace(/%([\da-f]{2})/gi, (_, hex: string) =>
    String.fromCharCode(parseInt(hex, 16)),
  );
}

/** `*` is left out, since it would switch every site's terms off. */
function entriesOf(bypassList: string): string[] {
  return bypassList.split(/[\s,]+/).filter((entry) => entry && entry !== '*');
}

/** Each entry is an address, a CIDR range or a name with all below it, and may have a port. Any other covers nothing. */
export function parseBypassList(list: string): (host: string, port: number) => boolean {
  const entries = entriesOf(list).map(splitBypass);
  return (host, port) =>
    entries.some(([name, onlyPort]) => Number(onlyPort ?? port) === port && covers(name, bareHost(host)));
}

export function splitBypass(entry: string): [name: string, port?: string] {
  const [, name = entry, port] = /^(\[.*\]|[^:]*):(\d+)$/.exec(entry) ?? [];
  return [bareHost(name).replace(/^\*?\./, ''), port];
}

function covers(entry: string, host: string): boolean {
  const version = isIP(host);
  if (!version) return `.${host}`.endsWith(`.${entry}`);
  const [family, bits] = version === 4 ? (['ipv4', 32] as const) : (['ipv6', 128] as const);
  const [, address = '', length = bits] = /^([^/]*)(?:\/(\d+))?$/.exec(entry) ?? [];
  if (isIP(address) !== version || Number(length) > bits) return false;
  const range = new BlockList();
  range.addSubnet(address, Number(length), family);
  return range.check(host, family);
}
