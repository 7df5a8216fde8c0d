import type { Command } from 'commander';
import { messageOf, UsageError } from '../../config/errors.js';
import type { Target } from '../../http/target.js';
import { checkWithEvidence, type Verdict } from '../../queries/check.js';
import { forTerminal } from '../../refusal/escape.js';
import type { Evidence } from '../../refusal/refusal.js';
import { CLOSED_PORTS_VARIABLE } from '../../shims/node/environment.cjs';
import type { ProxyConfig } from '../../shims/node/proxy.cjs';
import {
  type CheckingOptions,
  describeCopy,
  forEachUrl,
  PAGE_CAVEAT,
  parseTargets,
  verdictLines,
  withCheckingFlags,
} from '../checking.js';
import { defineCommand } from '../command.js';
import { inheritedGoodguest, refuseOwnSettings } from '../proxy-flags.js';

export const command = withCheckingFlags(
  defineCommand(
    'check',
    'Decide URLs without requesting their pages.',
    'goodguest check https://example.com/news --use ai-train',
  ),
)
  .argument('<url...>', 'the pages to decide')
  .option('--json', 'print one JSON line for each URL')
  .action(check);

async function check(urls: string[], options: CheckingOptions, self: Command): Promise<void> {
  let isAnyAllowed = false;
  const print = ({ verdict, terms }: { verdict: Verdict; terms?: readonly Evidence[] }): void => {
    console.log(options.json ? JSON.stringify({ ...verdict, terms }) : readable(verdict, terms));
    if (!verdict.allowed) process.exitCode = 1;
    else isAnyAllowed ||= !verdict.service;
  };
  // Under `run` this process has neither the settings nor a way to sites, so the proxy of that run decides.
  const outer = CLOSED_PORTS_VARIABLE in process.env && (await inheritedGoodguest());
  if (outer) {
    refuseOwnSettings(self, ({ long }) => long !== '--json');
    for (const target of parseTargets(urls)) print({ verdict: await askProxy(outer, target) });
  } else {
    await forEachUrl(urls, options, async (runtime, target, agent) =>
      print(await checkWithEvidence(runtime, target.href, agent)),
    );
  }
  if (isAnyAllowed && !options.json) console.log(PAGE_CAVEAT);
}

async function askProxy(proxy: ProxyConfig, target: Target): Promise<Verdict> {
  const { RemoteClient } = await import('../../frontends/mcp/remote-client.js');
  const answer = await new RemoteClient(proxy)
    .check(target, new AbortController().signal)
    .catch((error: unknown) => {
      throw new UsageError(messageOf(error));
    });
  return 'allowed' in answer ? answer : { url: target.href, allowed: false, ...answer };
}

function readable(verdict: Verdict, terms: readonly Evidence[] = []): string {
  const copies = terms.map((copy) => `Copy     ${copy.url}, ${describeCopy(copy)}`);
  const lines = [...verdictLines(verdict), ...copies].map((line) => `  ${line}`);
  return `${[`${verdict.allowed ? 'allowed' : 'refused'}  ${verdict.url}`, ...lines].map(forTerminal).join('\n')}\n`;
}
