import { setTimeout as sleep } from 'node:timers/promises';

export { sleep };

/** Polls until `look` gives something truthy, and returns that. */
export async function eventually(look, what = String(look), seconds = 60) {
  for (const deadline = Date.now() + seconds * 1000; Date.now() < deadline; await sleep(20)) {
    const found = await look();
    if (found) return found;
  }
  throw new Error(`Gave up waiting for ${what}`);
}
