// The routes that make the proxy contact a site.
import type { Settings } from '../../config/schema.js';
import type { Agent } from '../../routing/operator-rules.js';
import { agentNamed } from '../../pipeline/agents.js';
import { type Use, USES } from '../../terms/uses.js';
import { json, problem, type Reply } from './reply.js';

export interface SiteActions {
  readonly settings: () => Settings;
  /** Decides a URL without requesting it. The verdict is passed on as JSON. */
  readonly check: (url: string, agent: Agent) => Promise<{ readonly allowed: boolean }>;
  /** Gives `undefined` if the text names no site. */
  readonly forget: (site: string) => Promise<{ readonly site: string } | undefined>;
}

const CHECK_USAGE =
  'Give one percent-encoded url, and optionally agent and use: /check?url=https%3A%2F%2Fexample.com%2Fa&use=ai-train.';

export async function answerCheck(actions: SiteActions, query: URLSearchParams): Promise<Reply> {
  const [url, ...moreUrls] = query.getAll('url').map((text) => text.trim());
  const [name, ...moreNames] = query.getAll('agent').map((text) => text.trim());
  // A stray name is most likely the tail of a URL that was not encoded, and half a URL must not be judged.
  const hasUnknownNames = [...query.keys()].some((key) => !['url', 'use', 'agent'].includes(key));
  if (!url || moreUrls.length > 0 || moreNames.length > 0 || hasUnknownNames)
    return problem(400, CHECK_USAGE);

  const words = query.getAll('use').flatMap((list) => list.toLowerCase().match(/[^\s,]+/g) ?? []);
  if (!words.every(isUse)) return problem(400, `The parameter use takes ${USES.join(', ')}.`);
  const settings = actions.settings();
  const agent = name ? agentNamed(settings, name) : { uses: settings.use };
  if (!agent) {
    const names = Object.keys(settings.agents).join(', ') || 'none';
    return problem(400, `There is no agent of that name. The setting agents has ${names}.`);
  }
  return json(await actions.check(url, words.length > 0 ? { ...agent, uses: words } : agent));
}

export async function answerForget(actions: SiteActions, query: URLSearchParams): Promise<Reply> {
  const site = query.size === 1 ? query.get('site')?.trim() : undefined;
  const forgotten = site && (await actions.forget(site));
  return forgotten ? json(forgotten) : problem(400, 'Give one host or URL: /forget?site=example.com.');
}

function isUse(word: string): word is Use {
  return (USES as readonly string[]).includes(word);
}
