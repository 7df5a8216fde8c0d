import { survey, type Survey } from '../../queries/survey.js';
import { forTerminal } from '../../refusal/escape.js';
import type { Note } from '../../terms/notes.js';
import { USES } from '../../terms/uses.js';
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
    'terms',
    'Show what a site allows for each use, and what was ignored or forgiven in its files.',
    'goodguest terms https://example.com/news',
  ),
)
  .argument('<url>', 'the page to ask about; it is not requested')
  .option('--json', 'print one JSON object')
  .action(terms);

// It answers for every use, so the flag that chooses among them would mislead.
command.options.find(({ long }) => long === '--use')?.hideHelp();

async function terms(url: string, options: CheckingOptions): Promise<void> {
  await forEachUrl([url], options, async (runtime, target, agent) => {
    const found = await survey(runtime, target, agent);
    const { productToken } = runtime.settings.identity;
    const lines = (): string[] => [
      `Terms of ${found.url} for ${productToken}`,
      '',
      ...useLines(found),
      ...fileLines(found),
    ];
    console.log(options.json ? JSON.stringify(found) : lines().map(forTerminal).join('\n').trimEnd());
  });
}

/** Uses with the same verdict on the same grounds are shown together. */
function useLines({ uses }: Survey): string[] {
  const groups = new Map<string, string[]>();
  for (const use of USES) {
    const key = JSON.stringify([uses[use].allowed ? 'allowed' : 'refused', ...verdictLines(uses[use])]);
    groups.set(key, [...(groups.get(key) ?? []), use]);
  }
  return [...groups].flatMap(([key, names]) => {
    const [outcome, ...grounds] = JSON.parse(key) as string[];
    return [`${outcome}  ${names.join(', ')}`, ...grounds.map((line) => `  ${line}`), ''];
  });
}

function fileLines({ terms, notes }: Survey): string[] {
  const urls = new Set([...terms.map(({ url }) => url), ...notes.map(({ source }) => source)]);
  const lines = [...urls].flatMap((url) => {
    const copy = terms.find((known) => known.url === url);
    const own = notes.filter(({ source }) => source === url).map(noteLine);
    const clean = copy?.sha256 ? 'Nothing was ignored or forgiven.' : 'The site has no such file.';
    return [copy ? `${url}, ${describeCopy(copy)}` : url, ...(own.length > 0 ? own : [`  ${clean}`]), ''];
  });
  return lines.length > 0 ? [...lines, PAGE_CAVEAT] : [];
}

function noteLine({ line, message }: Note): string {
  return `  ${line === undefined ? '' : `line ${line}`.padEnd(8) + ' '}${message}`;
}
