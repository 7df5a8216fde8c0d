import { readFileSync } from 'node:fs';
import { type BypassEntry, coversOnlyLoopback } from '../../config/bypass-list.js';
import { UsageError, warn } from '../../config/errors.js';
import { CLOSED_PORTS_VARIABLE } from '../../shims/node/environment.cjs';

const WEB_PORTS = [80, 443];

const TCP_LISTEN = '0A';

/** A host that the agent must be able to connect to. */
export interface Destination extends BypassEntry {
  /** What asks for it, such as `--direct`. It is unset for a host that an outer `run` allowed. */
  readonly flag?: string;
}

/** The ports that an entry needs. With no port, a loopback entry needs only those on which a server listens. */
export function portsOf(entry: BypassEntry, localPorts = listeningPorts): number[] {
  return entry.port ? [entry.port] : coversOnlyLoopback(entry) ? localPorts() : WEB_PORTS;
}

/** The web's ports that no destination needs. It says which must stay open, since Landlock cannot tell hosts apart. */
export function portsToClose(destinations: readonly Destination[]): number[] {
  const needs = destinations.map((to) => ({
    ...to,
    ports: portsOf(to).filter((port) => WEB_PORTS.includes(port)),
  }));
  const open = WEB_PORTS.filter((port) => needs.some(({ ports }) => ports.includes(port)));
  const causes = needs.filter(({ flag, ports }) => flag && ports.length > 0);
  if (causes.length > 0) {
    const flags = causes.map(({ flag, text }) => `${flag} ${text}`).join(', ');
    warn(
      `For ${flags}, ${describePorts(open)} open to every host, so a client that ignores the proxy can get out.`,
    );
  }
  return WEB_PORTS.filter((port) => !open.includes(port));
}

/** "port 80 stays" or "ports 80 and 443 stay". */
export function describePorts(ports: readonly number[]): string {
  return ports.length === 1 ? `port ${ports[0]} stays` : `ports ${ports.join(' and ')} stay`;
}

/** No process can reopen what an outer `run` has closed, so a flag that asks for that is refused. */
export function refuseReopening(destinations: readonly Destination[], allowBypass = false): void {
  const closed = process.env[CLOSED_PORTS_VARIABLE];
  if (!closed) return;
  const isClosed = (to: Destination): boolean =>
    closed === 'all'
      ? !coversOnlyLoopback(to)
      : portsOf(to).some((port) => closed.split(',').includes(String(port)));
  const unmet = destinations.find((to) => to.flag && isClosed(to));
  if (!allowBypass && !unmet) return;
  const flag = unmet ? `${unmet.flag} ${unmet.text}` : '--allow-bypass';
  const what = closed === 'all' ? 'the network' : `port ${closed.replace(',', ' and port ')}`;
  throw new UsageError(
    `Cannot apply ${flag}: an outer run has closed ${what}. Give the flag to that run too.`,
  );
}

/** The TCP ports on which something listens on this machine. */
function listeningPorts(): number[] {
  const rows = ['tcp', 'tcp6'].flatMap((table) => {
    try {
      return readFileSync(`/proc/net/${table}`, 'latin1').split('\n');
    } catch {
      // A kernel without IPv6 has no second table.
      return [];
    }
  });
  return rows.flatMap((row) => {
    const [, local = '', , state] = row.trim().split(/\s+/);
    return state === TCP_LISTEN ? [parseInt(local.slice(-4), 16)] : [];
  });
}
