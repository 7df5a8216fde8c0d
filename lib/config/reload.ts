import { isDeepStrictEqual } from 'node:util';
import type { Settings } from './schema.js';

/** What a running proxy has already acted on: sockets that it has bound, and files that it has opened. */
const FIXED_AT_START = [
  'listen',
  'stateDir',
  'store',
  'identity.listen',
  'admin.listen',
  'audit.file',
  'limits.headBytes',
  'limits.clientHeadSeconds',
  'limits.cacheMemoryMegabytes',
  'limits.cacheDiskMegabytes',
  'limits.outboxReports',
];

type SettingsSection = Record<string, unknown>;

/** The settings to go on with after a reload: `next`, but for those that only a restart can change. */
export function keepRestartOnlySettings(
  started: Settings,
  next: Settings,
  warn: (line: string) => void,
): Settings {
  const kept = structuredClone(next);
  for (const key of FIXED_AT_START) {
    const [name = '', section] = key.split('.').reverse();
    const [from = {}, to = {}] = [started, kept].map((all: SettingsSection) =>
      section ? (all[section] as SettingsSection) : all,
    );
    if (!isDeepStrictEqual(from[name], to[name])) warn(`The setting ${key} changes only with a restart.`);
    to[name] = from[name];
  }
  return kept;
}
