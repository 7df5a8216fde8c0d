import type * as Tldts from 'tldts';
import type { AuditRecord } from '../audit/record.js';
import { lazyPackage } from '../config/package.js';
import { hostOf, type Match } from './query.js';

export type Grouping = 'host' | 'agent' | 'code';

interface GroupTotals {
  requests: number;
  allowed: number;
  refused: number;
  failed: number;
  bytes: number;
}

export interface Summary {
  readonly columns: readonly string[];
  /** The most bytes first. */
  readonly rows: readonly Record<string, string | number>[];
}

const loadTldts = lazyPackage<typeof Tldts>('tldts');

/** Sums records up. `host` is by registrable domain and use. */
export async function summarise(
  found: AsyncIterable<Match[]> | Iterable<Match[]>,
  by: Grouping,
): Promise<Summary> {
  const domainOf = (host: string): string =>
    loadTldts().getDomain(host, { allowPrivateDomains: true, extractHostname: false }) ?? host;
  const keyOf = (record: AuditRecord): string => {
    if (by !== 'host') return record[by] ?? '';
    return `${domainOf(hostOf(record))}\n${record.service ? 'service' : (record.probe ?? record.uses?.join(' ') ?? '')}`;
  };
  const groups = new Map<string, GroupTotals>();
  for await (const matches of found) {
    for (const { record } of matches) {
      const key = keyOf(record);
      let counts = groups.get(key);
      if (!counts) groups.set(key, (counts = { requests: 0, allowed: 0, refused: 0, failed: 0, bytes: 0 }));
      counts.requests++;
      counts[record.outcome]++;
      counts.bytes += record.bytes || 0;
    }
  }
  const names = by === 'host' ? ['host', 'use'] : [by];
  const rows = [...groups]
    .sort(([, a], [, b]) => b.bytes - a.bytes || b.requests - a.requests)
    .map(([key, counts]) => ({
      ...Object.fromEntries(names.map((name, index) => [name, key.split('\n')[index] ?? ''])),
      ...counts,
    }));
  return { columns: [...names, 'requests', 'allowed', 'refused', 'failed', 'bytes'], rows };
}
