import { randomFillSync } from 'node:crypto';

/** A multiple of three, so that base64 needs no padding. */
const NONCE_BYTES = 24;
const POOLED = 256;

/** Fresh nonces. Asking the system for random bytes costs the same for one nonce as for hundreds. */
export function noncePool(): () => string {
  const pool = Buffer.alloc(NONCE_BYTES * POOLED);
  let used = pool.length;
  return () => {
    if (used === pool.length) {
      randomFillSync(pool);
      used = 0;
    }
    return pool.toString('base64', used, (used += NONCE_BYTES));
  };
}
