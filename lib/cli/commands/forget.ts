import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { type IncomingMessage, request } from 'node:http';
import { text } from 'node:stream/consumers';
import { pagesFolder } from '../../cache/disk-store.js';
import { messageOf, UsageError } from '../../config/errors.js';
import { localUrl } from '../../config/listen.js';
import type { Settings } from '../../config/schema.js';
import { readAdminPassword } from '../../frontends/admin/password.js';
import { siteOf } from '../../documents/site.js';
import { parseJson } from '../../http/text.js';
import { parseTypedUrl, withRuntime } from '../../queries/check.js';
import { forgetSite } from '../../queries/forget.js';
import { forTerminal } from '../../refusal/escape.js';
import { type CommonOptions, defineCommand, settingsFor } from '../command.js';

const TIMEOUT_MS = 10_000;

export const command = defineCommand(
  'forget',
  "Delete a site's cached pages, and have its terms fetched anew.",
  'goodguest forget example.com',
)
  .argument('<host>', 'the site, or any URL on it')
  .action(forget);

async function forget(host: string, options: CommonOptions): Promise<void> {
  const settings = settingsFor(options);
  const origin = parseTypedUrl(host)?.origin;
  if (!origin) throw new UsageError('Give one host, such as example.com or example.com:8443.');
  const site = siteOf(origin);
  // The proxies of `run` and `mcp` leave pages in the state folder, and have no listener at admin.listen.
  const hasPages = existsSync(pagesFolder(settings.stateDir));
  if (hasPages) await withRuntime(settings, (runtime) => forgetSite(runtime, site));
  const failure = await askToForget(settings, site, { mustListen: !hasPages });
  if (!failure)
    return console.log(`The terms and pages of ${site} will be fetched anew when they are next needed.`);
  console.error(forTerminal(failure));
  process.exitCode = 1;
}

/** Gives a sentence on what went wrong, if anything did. */
async function askToForget(
  settings: Settings,
  site: string,
  { mustListen }: { mustListen: boolean },
): Promise<string | undefined> {
  const base = localUrl(settings.admin.listen);
  const password = readAdminPassword(settings);
  const outgoing = request(`${base}/forget?site=${encodeURIComponent(site)}`, {
    method: 'POST',
    auth: password && `admin:${password}`,
    // Straight to the listener, whatever proxy the environment names.
    agent: false,
    signal: AbortSignal.timeout(TIMEOUT_MS),
  });
  try {
    const [response] = (await once(outgoing.end(), 'response')) as [IncomingMessage];
    const answer = (parseJson(await text(response)) ?? {}) as { site?: unknown; detail?: unknown };
    if (response.statusCode === 200 && answer.site === site) return undefined;
    if (response.statusCode === 401)
      return `The proxy at ${base} wants ${password ? 'another' : 'its'} password: give this command the same state folder, admin.password or admin.passwordFile.`;
    const detail = typeof answer.detail === 'string' ? ` ${answer.detail}` : '';
    return `${base} (admin.listen) answered with status ${response.statusCode}, and did not forget the site.${detail}`;
  } catch (error) {
    if (!mustListen && (error as NodeJS.ErrnoException).code === 'ECONNREFUSED') return undefined;
    return `No proxy answers at ${base} (admin.listen): ${messageOf(error)}. With none running, use "goodguest check --fresh".`;
  }
}
