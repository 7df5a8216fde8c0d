import { isIP } from 'node:net';
import { BYPASS_VARIABLES } from '../shims/node/proxy.cjs';
import { UsageError } from './errors.js';
import { formatAddress, isLoopback, parseHostname } from './hosts.js';

/** One entry of `NO_PROXY` or `--direct`. */
export interface BypassEntry {
  /** As it was written, for messages. */
  readonly text: string;
  /** A name in ASCII, which covers its subdomains; an IP address; or a CIDR range. */
  readonly host: string;
  readonly port?: number;
}

function parseBypassEntry(text: string): BypassEntry | undefined {
  const [, name = text, digits] = /^(\[.*\]|[^:]*):(\d+)$/.exec(text) ?? [];
  const host = parseHostOrRange(name.replace(/^\[(.*)\]$/, '$1'));
  const port = digits === undefined ? undefined : Number(digits);
  return host && port !== 0 && (port ?? 0) <= 65535 ? { text, host, port } : undefined;
}

function parseHostOrRange(text: string): string | undefined {
  const [, address = '', length] = /^([^/]*)(?:\/(\d+))?$/.exec(text) ?? [];
  const version = isIP(address);
  if (version) {
    const host = parseHostname(address);
    if (length === undefined) return host;
    return host && Number(length) <= (version === 4 ? 32 : 128) ? `${host}/${Number(length)}` : undefined;
  }
  const name = parseHostname(text.replace(/^\*?\./, ''));
  // A URL parser takes a mistyped address, such as 10.1, for another one.
  return name && !isIP(name) && /^[\w-]+(\.[\w-]+)*$/.test(name) ? name : undefined;
}

function wordsOf(lists: readonly (string | undefined)[]): string[] {
  return lists.flatMap((list = '') => list.split(/[\s,]+/)).filter(Boolean);
}

/** The entries of `--direct`. A malformed one is refused, since each client would read it in its own way. */
export function parseDirect(lists: readonly string[]): BypassEntry[] {
  return wordsOf(lists).map((text) => {
    const entry = parseBypassEntry(text);
    if (entry) return entry;
    throw new UsageError(
      `--direct takes a host, an address or a CIDR range, with or without a port, such as db.example.com:5432 or 10.0.0.0/8; not ${JSON.stringify(text)}.`,
    );
  });
}

/** The words of `no_proxy` and `NO_PROXY`. */
export function inheritedBypassWords(environment: NodeJS.ProcessEnv): string[] {
  return wordsOf(BYPASS_VARIABLES.map((name) => environment[name]));
}

/** Leaves out words meant for other programs, such as `<local>`. */
export function inheritedBypassList(environment: NodeJS.ProcessEnv): BypassEntry[] {
  return inheritedBypassWords(environment).flatMap((word) => parseBypassEntry(word) ?? []);
}

/** Whether the entry covers nothing but this machine. */
export function coversOnlyLoopback({ host }: BypassEntry): boolean {
  const [name = '', length = 128] = host.split('/');
  return (isLoopback(name) || name.endsWith('.localhost')) && Number(length) >= (isIP(name) === 4 ? 8 : 128);
}

/** The one form that the shims read: lower case, parted by commas alone, with no wildcard. */
export function formatBypassList(entries: readonly BypassEntry[]): string {
  const words = entries.map(({ host, port }) => (port ? formatAddress({ host, port }) : host));
  return [...new Set(words)].join(',');
}
