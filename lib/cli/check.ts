import { withChecker } from '../check.js';
import { UsageError } from '../config/usage-error.js';
import { parseTypedUrl, type Verdict } from '../proxy/check.js';
import { forTerminal } from '../refusal/escape.js';
import { problemLines, ruleLine } from '../refusal/terminal.js';
import { defineCommand, settingsFor } from './command.js';
import { type VisitOptions, visitSettings, withVisitFlags } from './visit-flags.js';

interface Options extends VisitOptions {
  readonly json?: boolean;
}

export const command = withVisitFlags(
  defineCommand(
    'check',
    'Decide URLs without requesting their pages.',
    'goodguest check https://example.com/news --use ai-train',
  ),
)
  .argument('<url...>', 'the pages to decide')
  .option('--json', 'print one JSON line for each URL')
  .action(check);

async function check(urls: string[], options: Options): Promise<void> {
  const settings = settingsFor(options, visitSettings(options));
  const unparsed = urls.findIndex((url) => !parseTypedUrl(url));
  if (unparsed >= 0)
    throw new UsageError(`URL ${unparsed + 1} is not an http or https URL with a valid host.`);

  let isAnyAllowed = false;
  await withChecker(settings, async (decide) => {
    for (const url of urls) {
      const verdict = await decide(url);
      console.log(options.json ? JSON.stringify(verdict) : readable(verdict));
      if (!verdict.allowed) process.exitCode = 1;
      else isAnyAllowed ||= !verdict.service;
    }
  });
  if (isAnyAllowed && !options.json)
    console.log('Terms sent with a page itself are not known until it is fetched.');
}

function readable(verdict: Verdict): string {
  const { url, refusal } = verdict;
  const lines = refusal ? problemLines(refusal) : grantLines(verdict);
  return `${[`${refusal ? 'refused' : 'allowed'}  ${url}`, ...lines.map((line) => `  ${line}`)].map(forTerminal).join('\n')}\n`;
}

function grantLines(verdict: Verdict): string[] {
  const { url, requestUrl, service, source, rule, crawlDelaySeconds, licences = [], reports = [] } = verdict;
  const rows = [
    ['Fetched', requestUrl !== url && `as ${requestUrl}`],
    ['Service', service && "the operator has an account there, so no site's terms apply"],
    ['Rule', source && (rule ? ruleLine(rule) : 'no line of robots.txt refuses it')],
    ['Source', source && `${source.url}${source.stale ? ' (an older copy: the site is failing)' : ''}`],
    ['Pace', crawlDelaySeconds && `one request in ${crawlDelaySeconds} s (Crawl-delay)`],
    ...licences.map(({ url, attribution }) => [
      'Licence',
      `${url}${attribution ? ' (attribution required)' : ''}`,
    ]),
    ...reports.map((endpoint) => ['Report', `each retrieval, to ${endpoint}`]),
  ];
  return rows.flatMap(([label, text]) => (text ? `${String(label).padEnd(9)}${text}` : []));
}
