import { checkWithEvidence, type Verdict } from '../../queries/check.js';
import { forTerminal } from '../../refusal/escape.js';
import type { Evidence } from '../../refusal/refusal.js';
import {
  type CheckingOptions,
  describeCopy,
  forEachUrl,
  PAGE_CAVEAT,
  verdictLines,
  withCheckingFlags,
} from '../checking.js';
import { defineCommand } from '../command.js';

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

async function check(urls: string[], options: CheckingOptions): Promise<void> {
  let isAnyAllowed = false;
  await forEachUrl(urls, options, async (runtime, target, agent) => {
    const { verdict, terms } = await checkWithEvidence(runtime, target.href, agent);
    console.log(options.json ? JSON.stringify({ ...verdict, terms }) : readable(verdict, terms));
    if (!verdict.allowed) process.exitCode = 1;
    else isAnyAllowed ||= !verdict.service;
  });
  if (isAnyAllowed && !options.json) console.log(PAGE_CAVEAT);
}

function readable(verdict: Verdict, terms: readonly Evidence[] = []): string {
  const copies = terms.map((copy) => `Copy     ${copy.url}, ${describeCopy(copy)}`);
  const lines = [...verdictLines(verdict), ...copies].map((line) => `  ${line}`);
  return `${[`${verdict.allowed ? 'allowed' : 'refused'}  ${verdict.url}`, ...lines].map(forTerminal).join('\n')}\n`;
}
