import { once } from 'node:events';
import net from 'node:net';
import { sleep } from '../../test/support/wait.js';

/**
 * Makes a loopback port seem `roundTripMs` away, and returns the address to dial instead. Bytes take half of
 * that each way. The kernel accepts a connection at once, so the client's first bytes are held for the round
 * trip that TCP's handshake would have taken. Bandwidth has no limit.
 */
export async function startRelay(owner, port, roundTripMs) {
  const options = { allowHalfOpen: true, noDelay: true };
  const server = net.createServer(options, (client) => {
    const site = net.connect({ ...options, host: '127.0.0.1', port });
    const connectedAt = performance.now() + roundTripMs;
    forward(client, site, connectedAt, roundTripMs / 2);
    forward(site, client, connectedAt, roundTripMs / 2);
    owner.teardown(() => [client, site].forEach((socket) => socket.destroy()));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  owner.teardown(() => server.close());
  return `127.0.0.1:${server.address().port}`;
}

function forward(from, to, connectedAt, delayMs) {
  let delivered = Promise.resolve();
  const later = (deliver) => {
    const dueAt = Math.max(performance.now(), connectedAt) + delayMs;
    delivered = delivered.then(async () => {
      // A timer can fire early by a fraction of a millisecond.
      for (let leftMs; (leftMs = dueAt - performance.now()) > 0;) await sleep(leftMs);
      deliver();
    });
  };
  from.on('data', (chunk) => later(() => to.write(chunk)));
  from.on('end', () => later(() => to.end()));
  from.on('error', () => later(() => to.destroy()));
}
