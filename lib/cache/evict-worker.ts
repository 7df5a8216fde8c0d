// The thread that deletes the least recently used pages from the disk. Other processes work there meanwhile.
import { lstatSync, readdirSync, rmdirSync, unlinkSync } from 'node:fs';
import { join } from 'node:path';
import { parentPort, workerData } from 'node:worker_threads';
import type { Eviction } from './disk-usage.js';

interface Site {
  readonly path: string;
  files: number;
}

/** A draft that has not grown for this long was left by a process that was killed. */
const ABANDONED_MS = 3_600_000;

const { folder, blockBytes, keepBlocks } = workerData as Eviction;
const files: { site: Site; name: string; blocks: number; usedAt: number }[] = [];
let total = 0;

for (const entry of readdirSync(folder, { withFileTypes: true })) {
  if (!entry.isDirectory()) continue;
  const site = { path: join(folder, entry.name), files: 0 };
  for (const name of attempt(() => readdirSync(site.path)) ?? []) {
    const stats = attempt(() => lstatSync(join(site.path, name)));
    if (!stats) continue;
    const isAbandoned = name.endsWith('.draft') && stats.mtimeMs < Date.now() - ABANDONED_MS;
    const blocks = Math.ceil(stats.size / blockBytes);
    files.push({ site, name, blocks, usedAt: isAbandoned ? 0 : Math.max(stats.atimeMs, stats.mtimeMs) });
    total += blocks;
    site.files++;
  }
  total++;
  removeIfEmpty(site);
}

for (const { site, name, blocks, usedAt } of files.sort((a, b) => a.usedAt - b.usedAt)) {
  if (total <= keepBlocks && usedAt > 0) break;
  attempt(() => unlinkSync(join(site.path, name)));
  total -= blocks;
  site.files--;
  removeIfEmpty(site);
}
parentPort?.postMessage(total);

function removeIfEmpty(site: Site): void {
  if (site.files > 0) return;
  attempt(() => rmdirSync(site.path));
  total--;
}

function attempt<Result>(action: () => Result): Result | undefined {
  try {
    return action();
  } catch {
    return undefined;
  }
}
