// The admin listener's password: where it comes from, and the two ways to present it.
import { createHmac, hash, randomBytes, randomUUID, timingSafeEqual } from 'node:crypto';
import { existsSync, linkSync, mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { messageOf } from '../../config/errors.js';
import type { Settings } from '../../config/schema.js';
import { readSecretFile } from '../../config/text-file.js';

const FILE_NAME = 'admin-password';

export function isSetByOperator({ password, passwordFile }: Settings['admin']): boolean {
  return (password ?? passwordFile) !== undefined;
}

/** The operator's, or else the state folder's, if it has one. Throws a UsageError if a file cannot be read. */
export function readAdminPassword({ admin, stateDir }: Settings): string | undefined {
  const file = admin.passwordFile ?? join(stateDir, FILE_NAME);
  if (admin.passwordFile === undefined && (admin.password !== undefined || !existsSync(file)))
    return admin.password;
  return readSecretFile(file, 'the admin password');
}

/** Makes the state folder's password if there is none. One that cannot be saved serves this process alone. */
export function ensureAdminPassword(settings: Settings, warn: (line: string) => void): string {
  const known = readAdminPassword(settings);
  if (known !== undefined) return known;
  const made = randomBytes(24).toString('hex');
  const file = join(settings.stateDir, FILE_NAME);
  const draft = `${file}.${randomUUID()}`;
  try {
    mkdirSync(settings.stateDir, { recursive: true, mode: 0o700 });
    writeFileSync(draft, `${made}\n`, { mode: 0o600, flush: true });
    // A link never replaces a file, so processes that start together all read the first one's password, whole.
    linkSync(draft, file);
  } catch (error) {
    if (!existsSync(file))
      warn(
        `Cannot write ${file}: ${messageOf(error)}. Set admin.password, so that commands can reach the proxy.`,
      );
  }
  if (existsSync(draft)) rmSync(draft);
  return readAdminPassword(settings) ?? made;
}

/**
 * A link that signs a browser in. A browser sends a fragment to no server, and the page keeps the token for its own
 * origin alone, whereas a cookie would go to every port of the host.
 */
export function signInLink(adminUrl: string, password: string): string {
  return `${adminUrl}/sign-in#token=${tokenFor(password)}`;
}

/** The password under any user name (RFC 7617), or the token of a sign-in link. */
export function isAuthorised(authorization: string | undefined, password: string): boolean {
  const [, scheme = '', value = ''] = /^(basic|bearer) +(\S+)$/i.exec(authorization ?? '') ?? [];
  if (scheme.toLowerCase() === 'bearer') return isSame(value, tokenFor(password));
  const credentials = Buffer.from(value, 'base64');
  return isSame(credentials.subarray(credentials.indexOf(':') + 1), password);
}

/** It stands for the password, so that no terminal or browser history holds that. */
export function tokenFor(password: string): string {
  return createHmac('sha256', password).update('status page').digest('hex').slice(0, 32);
}

/** Digests are all one length, so the time taken tells nothing. */
function isSame(given: Buffer | string, expected: string): boolean {
  return timingSafeEqual(hash('sha256', given, 'buffer'), hash('sha256', expected, 'buffer'));
}
