import { createHash } from 'node:crypto';

/** The same seed gives the same choices. */
export function seeded(seed) {
  let draws = 0;
  const below = (limit) => createHash('sha1').update(`${seed} ${draws++}`).digest().readUInt32BE() % limit;
  return { below, pick: (items) => items[below(items.length)] };
}
