import { launch, needs } from './commands.js';
import { folder } from './files.js';
import { closedAddress } from './site.js';
import { eventually } from './wait.js';

/** The options for a test that needs Redis: it is skipped, with the reason, where there is none. */
export const needsRedis = needs('redis-server');

/** A Redis server of the test's own, which can be stopped and started again on the same port. */
export async function startRedis(t, ...options) {
  const address = await closedAddress();
  const [port, dir] = [address.split(':')[1], folder()];
  const args = [...options, '--bind', '127.0.0.1', '--port', port, '--save', '', '--dir', dir];
  let server;
  const start = async () => {
    server = launch('redis-server', args);
    await eventually(() => /Ready to accept|Sentinel ID/.test(server.output.stdout), 'redis-server');
  };
  const stop = () => {
    server.child.kill('SIGKILL');
    return server.ended;
  };
  t.teardown(stop);
  await start();
  return {
    url: `redis://${address}`,
    port,
    dir,
    log: () => server.output.stdout,
    start,
    stop,
    signal: (name) => server.child.kill(name),
  };
}
