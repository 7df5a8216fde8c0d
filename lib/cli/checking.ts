import type { Command } from 'commander';
import { UsageError } from '../config/errors.js';
import { requireAgent } from '../config/identities.js';
import { withInheritedParent } from '../config/inherited-proxy.js';
import type { Settings } from '../config/schema.js';
import type { Agent } from '../routing/operator-rules.js';
import type { Target } from '../http/target.js';
import { agentNamed } from '../pipeline/agents.js';
import { parseTypedUrl, type Verdict, withRuntime } from '../queries/check.js';
import { forgetTerms } from '../queries/forget.js';
import type { Runtime } from '../pipeline/runtime.js';
import type { Evidence } from '../refusal/refusal.js';
import { problemLines, ruleLine, sourceLine } from '../refusal/terminal.js';
import { CLOSED_PORTS_VARIABLE } from '../shims/node/environment.cjs';
import { type CrawlerOptions, crawlerSettings, settingsFor, withCrawlerFlags } from './command.js';
import { inheritedGoodguest } from './proxy-flags.js';

/** The options that `check` and `terms` share. */
export interface CheckingOptions extends CrawlerOptions {
  readonly agent?: string;
  readonly fresh?: boolean;
  readonly json?: boolean;
}

export const PAGE_CAVEAT = 'Terms sent with a page itself are not known until it is fetched.';

export function withCheckingFlags(command: Command): Command {
  return withCrawlerFlags(command)
    .option(
      '--agent <name>',
      'decide as this agent of the settings: its identity, uses, rules, accounts and budget',
    )
    .option('--fresh', "fetch the site's files anew, however recent the copies are");
}

/** Does `work` for each URL in turn, under the settings and as the agent that the options give. */
export async function forEachUrl(
  urls: readonly string[],
  options: CheckingOptions,
  work: (runtime: Runtime, target: Target, agent: Agent) => Promise<void>,
): Promise<void> {
  // With the web's ports closed, each failure would be remembered as a site's.
  if (process.env[CLOSED_PORTS_VARIABLE])
    throw new UsageError(
      'Under "goodguest run" this command cannot reach sites; use it outside, or use check.',
    );
  const own = settingsFor(options, crawlerSettings(options));
  // A goodguest opens no tunnel, so it cannot be a parent.
  const settings = (await inheritedGoodguest()) ? own : withInheritedParent(own, process.env);
  const agent = agentFor(settings, options);
  const targets = parseTargets(urls);
  await withRuntime(settings, async (runtime) => {
    // All are forgotten first, so that no file is fetched twice.
    if (options.fresh)
      for (const origin of new Set(targets.map(({ origin }) => origin.href)))
        await forgetTerms(runtime, origin);
    for (const target of targets) await work(runtime.forAgent(agent), target, agent);
  });
}

export function parseTargets(urls: readonly string[]): Target[] {
  return urls.map((url, index) => {
    const target = parseTypedUrl(url);
    if (target) return target;
    throw new UsageError(`URL ${index + 1} is not an http or https URL with a valid host.`);
  });
}

function agentFor(settings: Settings, { agent: name, use }: CheckingOptions): Agent {
  requireAgent(settings, name);
  const agent = name === undefined ? undefined : agentNamed(settings, name);
  return agent && !use ? agent : { ...agent, uses: settings.use };
}

/** The grounds of a verdict, one labelled row a line. Pass each through `forTerminal`. */
export function verdictLines(verdict: Verdict): string[] {
  if (verdict.refusal) return problemLines(verdict.refusal);
  const { url, requestUrl, service, source, rule, crawlDelaySeconds, pausedSeconds, price } = verdict;
  const { licences = [], reports = [] } = verdict;
  const rows = [
    ['Fetched', requestUrl !== url && `as ${requestUrl}`],
    ['Service', service && "the operator has an account there, so no site's terms apply"],
    ['Rule', source && (rule ? ruleLine(rule) : 'no line of robots.txt refuses it')],
    ['Source', source && sourceLine(source)],
    [
      'Others',
      verdict.refusedBots &&
        `the site refuses this page to training bots: ${verdict.refusedBots.join(', ')}. To obey that too, set identity.alsoObey: ['@ai-training']`,
    ],
    ['Pace', crawlDelaySeconds && `one request in ${crawlDelaySeconds} s (Crawl-delay)`],
    ['Paused', pausedSeconds && `for ${durationOf(pausedSeconds)} more, as the site asked`],
    ...licences.map(({ url, attribution }) => [
      'Licence',
      `${url}${attribution ? ' (attribution required)' : ''}`,
    ]),
    ['Account', verdict.account],
    ['Price', price?.amount && `${price.amount} ${price.currency} (${price.scheme})`],
    ...reports.map((endpoint) => ['Report', `each retrieval, to ${endpoint}`]),
  ];
  return rows.flatMap(([label, text]) => (text ? `${String(label).padEnd(9)}${text}` : []));
}

/** "fetched 3 h ago", and the status if it is not a plain success. */
export function describeCopy({ fetchedAt, status = 404 }: Evidence): string {
  const seconds = (Date.now() - Date.parse(fetchedAt)) / 1000;
  const when = seconds < 5 ? 'just now' : `${durationOf(seconds)} ago`;
  return status === 200 ? `fetched ${when}` : `answered ${status} ${when}`;
}

const UNITS = [
  ['days', 86_400],
  ['h', 3600],
  ['min', 60],
] as const;

function durationOf(seconds: number): string {
  const [unit, size] = UNITS.find(([, size]) => seconds >= 2 * size) ?? ['s', 1];
  return `${Math.round(seconds / size)} ${unit}`;
}
