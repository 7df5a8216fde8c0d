import { once } from 'node:events';
import net from 'node:net';
import { sleep } from '../../test/support/wait.js';

const PATIENCE_MS = 30_000;

/** Waits for a started program to accept connections. It looks often, since start-up is timed by it. */
export async function listening(program, address) {
  const [host, port] = address.split(':');
  for (
    const deadline = Date.now() + PATIENCE_MS;
    Date.now() < deadline && !program.hasEnded();
    await sleep(5)
  ) {
    const socket = net.connect(port, host);
    const isOpen = await once(socket, 'connect').catch(() => false);
    socket.destroy();
    if (isOpen) return;
  }
  const { stderr } = await program.stop();
  throw new Error(`${program.child.spawnargs.slice(2).join(' ')} did not start:\n${stderr}`);
}
