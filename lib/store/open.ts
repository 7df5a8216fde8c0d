import { join } from 'node:path';
import type { Settings } from '../config/schema.js';
import { SqliteStore } from './sqlite.js';
import type { Store } from './store.js';

export async function openStore(
  { store, stateDir, limits }: Settings,
  warn: (line: string) => void,
): Promise<Store> {
  if (store === undefined)
    return new SqliteStore(join(stateDir, 'cache.db'), limits.cacheDiskMegabytes * 2 ** 20, warn);
  const { RedisStore } = await import('./redis.js');
  return RedisStore.open(store, warn);
}
