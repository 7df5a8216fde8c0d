import { parseSettings } from './config/load.js';
import type { SettingsInput } from './config/schema.js';
import { checkUrl, type Verdict, withRuntime } from './queries/check.js';
import { signInLink } from './frontends/admin/password.js';
import { agentVariables } from './frontends/agent-environment.js';
import { startServing } from './frontends/serving.js';

export type { SettingsInput as Settings } from './config/schema.js';
export type { Verdict } from './queries/check.js';
export type { RefusalCode } from './refusal/catalogue.js';
export type { Problem } from './refusal/problem.js';
export type { ReceivedRequest, Trust, TrustOptions, Verification } from './verifier/verify-request.js';
export { createTrust, verifyRequest } from './verifier/verify-request.js';

export interface RunningProxy {
  readonly url: string;
  /** The variables that put a child process behind this proxy, shims included. Lay them over `process.env`. */
  readonly env: Readonly<Record<string, string>>;
  readonly identityUrl: string;
  readonly adminUrl: string;
  /** For Basic authentication at `adminUrl`, under any user name. */
  readonly adminPassword: string;
  /** A link that signs a browser in to the status page. */
  readonly statusPageUrl: string;
  /** Lets the requests under way finish, then stops. */
  readonly close: () => Promise<void>;
}

/**
 * Starts a proxy in this process. The settings are those of the file (docs/reference/settings.md); none comes from
 * a file or a variable. The audit log is written only if `audit.file` is set.
 *
 * @example
 * const proxy = await startProxy({ listen: '127.0.0.1:0', use: ['ai-input'] });
 * spawn('python3', ['agent.py'], { env: { ...process.env, ...proxy.env } }).on('exit', proxy.close);
 */
export async function startProxy(settings: SettingsInput = {}): Promise<RunningProxy> {
  const serving = await startServing(parseSettings(settings), { quiet: true });
  const { url, identityUrl, adminUrl, close } = serving;
  const adminPassword = serving.adminPassword();
  return {
    url,
    env: agentVariables(process.env, url),
    identityUrl,
    adminUrl,
    adminPassword,
    statusPageUrl: signInLink(adminUrl, adminPassword),
    close,
  };
}

/**
 * Decides a URL as a proxy with these settings would, without requesting the page.
 *
 * @example
 * const { allowed, refusal } = await check('https://example.com/news', { use: ['ai-train'] });
 * if (!allowed) console.log(refusal.detail);
 */
export async function check(url: string, settings: SettingsInput = {}): Promise<Verdict> {
  return withRuntime(parseSettings(settings), (runtime) => checkUrl(runtime, url));
}
