import { join } from 'node:path';
import type { Settings } from '../config/schema.js';
import { restrictStateFolder } from './private-files.js';
import { SqliteStore } from './sqlite.js';
import type { Store } from './store.js';

/** Every proxy and every question about a site starts here, so this also closes the state folder to other users. */
export async function openStore(
  { store, stateDir, limits }: Settings,
  warn: (line: string) => void,
): Promise<Store> {
  restrictStateFolder(stateDir);
  if (store === undefined)
    return new SqliteStore(join(stateDir, 'cache.db'), limits.cacheDiskMegabytes * 2 ** 20, warn);
  const { RedisStore } = await import('./redis.js');
  return RedisStore.open(store, warn);
}
