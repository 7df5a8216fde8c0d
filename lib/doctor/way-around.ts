import { once } from 'node:events';
import { connect } from 'node:net';
import { type Address, formatAddress } from '../config/hosts.js';
import { type Finding, finding } from './finding.js';
import { causeOf } from './reading.js';

/** Opens a TCP connection to each target with no proxy, and closes it with nothing sent. */
export async function checkWayAround(targets: readonly Address[], milliseconds: number): Promise<Finding> {
  const probes = await Promise.all(
    targets.map(async (target) => ({
      name: formatAddress(target),
      failure: await probe(target, milliseconds),
    })),
  );
  const open = probes.filter(({ failure }) => !failure).map(({ name }) => name);
  if (open.length > 0) {
    const remedy = 'Only the network can stop a client that ignores the proxy; see docs/sidecar.md.';
    return finding('way-around', 'fail', `A direct connection reaches ${open.join(' and ')}. ${remedy}`);
  }
  const closed = probes.map(({ name, failure }) => `${name} (${failure})`);
  return finding('way-around', 'ok', `No direct connection reaches ${closed.join(' or ')}.`);
}

async function probe({ host, port }: Address, milliseconds: number): Promise<string | undefined> {
  const socket = connect({ host, port, signal: AbortSignal.timeout(milliseconds) });
  try {
    await once(socket, 'connect');
    return undefined;
  } catch (error) {
    return causeOf(error);
  } finally {
    socket.destroy();
  }
}
