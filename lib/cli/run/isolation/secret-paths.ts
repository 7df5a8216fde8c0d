import { mkdirSync, realpathSync, statSync } from 'node:fs';
import { sep } from 'node:path';
import { UsageError } from '../../../config/errors.js';
import { defaultSettingsPath, settingsPath } from '../../../config/load.js';
import { readTextFile } from '../../../config/text-file.js';
import { type CommonOptions, settingsFor } from '../../command.js';

/** What an isolated agent must not read. Every path is absolute, and exists. */
export interface SecretPaths {
  readonly files: readonly string[];
  readonly stateDir?: string;
}

/** A key that takes a secret, or a URL with credentials. The text is searched, since a comment can hold one too. */
const SECRET_IN_SETTINGS = /\b(password|clientSecret|headers)["']?\s*:|:\/\/[^\s/]*@/;

export function secretPaths(options: CommonOptions): SecretPaths {
  const settings = settingsFor(options);
  const files = filesNamedIn(settings)
    .concat(settings.audit.file ?? [])
    .filter(isFile);
  // The default file holds its secrets whether or not this run reads it.
  for (const path of [settingsPath(options.config), defaultSettingsPath()])
    if (path && isFile(path) && SECRET_IN_SETTINGS.test(readTextFile(path, 'the settings file')))
      files.push(path);

  const stateDir = madeFolder(settings.stateDir);
  if (stateDir && (process.cwd() + sep).startsWith(stateDir + sep)) {
    throw new UsageError(
      `--isolate hides the state folder ${stateDir} from the agent, so the working folder cannot be in it.`,
    );
  }
  return { files: [...new Set(files.map((path) => realpathSync(path)))], stateDir };
}

/** Each setting whose name ends in `File`, such as `keyFile` or `passwordFile`, names a file of secrets. */
function filesNamedIn(settings: object): string[] {
  return Object.entries(settings).flatMap(([key, value]: [string, unknown]) => {
    if (typeof value === 'string') return /[a-z]File$/.test(key) ? value : [];
    return value instanceof Object ? filesNamedIn(value) : [];
  });
}

/** A folder that another command made during the run would not be hidden. */
function madeFolder(path: string): string | undefined {
  try {
    mkdirSync(path, { recursive: true, mode: 0o700 });
    return realpathSync(path);
  } catch {
    // Then no command of this user can keep anything there.
    return undefined;
  }
}

/** What `run` cannot reach, the agent cannot either. */
function isFile(path: string): boolean {
  try {
    return statSync(path).isFile();
  } catch {
    return false;
  }
}
