import { existsSync } from 'node:fs';
import { UsageError } from '../../config/usage-error.js';
import { Registry, registryPath } from '../../hub/registry.js';
import { toSeconds } from '../../signature/lifetimes.js';
import { type CommonOptions, settingsFor } from '../command.js';

/** The state folder of a hub that exists, so that a mistyped one does not pass for an empty hub. */
export function hubFolder(options: CommonOptions): string {
  const { stateDir } = settingsFor(options);
  if (existsSync(registryPath(stateDir))) return stateDir;
  throw new UsageError(
    `There is no hub in ${stateDir}; give the --state-dir that "goodguest hub serve" has.`,
  );
}

export function withRegistry(stateDir: string, work: (registry: Registry, now: number) => void): void {
  const registry = new Registry(stateDir);
  try {
    work(registry, toSeconds(Date.now()));
  } finally {
    registry.close();
  }
}
