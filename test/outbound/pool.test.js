import { PassThrough } from 'node:stream';
import t from 'tap';
import { Pool } from '#lib/outbound/pool.js';
import { descriptorShortage } from '#lib/refusal/failure.js';

t.test('idle connections give way when no descriptor is free', async (t) => {
  const [pool, opened, shortage] = [new Pool(), [], descriptorShortage({ code: 'EMFILE' })];
  const connect = async () => {
    if (opened.filter(({ socket }) => !socket.destroyed).length === 3) return shortage;
    opened.push({
      origin: { href: `http://${opened.length}.test` },
      socket: new PassThrough(),
      isOpen: true,
    });
    return opened.at(-1);
  };
  for (let count = 0; count < 3; count++) await pool.add(100, connect);
  t.equal(await pool.add(100, connect), shortage, 'those in use do not');
  for (const connection of opened.slice(1)) pool.release(connection);
  t.equal(await pool.add(100, connect), opened[3]);
  t.strictSame(
    opened.map(({ socket }) => socket.destroyed),
    [false, true, true, false],
  );
});
