export type Directive =
  | 'user-agent'
  | 'allow'
  | 'disallow'
  | 'crawl-delay'
  | 'sitemap'
  | 'license'
  | 'content-usage'
  | 'content-signal';

/** One `name: value` line of a robots.txt, with its comment removed. */
export interface Line {
  /** Counted from 1. */
  readonly number: number;
  readonly name: Directive;
  readonly value: string;
  /** A blank or comment-only line stands between this record and the one before it. */
  readonly afterGap: boolean;
}

/** Each directive by its letters alone, with the slips whose meaning is plain. */
const SPELLINGS = new Map<string, Directive>([
  ['useragent', 'user-agent'],
  ['allow', 'allow'],
  ['crawldelay', 'crawl-delay'],
  ['sitemap', 'sitemap'],
  ['license', 'license'],
  ['licence', 'license'],
  ['contentusage', 'content-usage'],
  ['contentsignal', 'content-signal'],
  ['contentsignals', 'content-signal'],
  ...['disallow', 'dissallow', 'dissalow', 'disalow', 'diasllow', 'disallaw'].map(
    (spelling) => [spelling, 'disallow'] as const,
  ),
]);

const NAME = '(?:user|crawl|content)[-_ ]?[a-z]+|[adls][a-z]{4,8}';
// The second form is a common slip, `Disallow /private`.
const RECORD = new RegExp(`^(${NAME})(?:\\s*:|\\s+(?=\\S+$))`, 'i');

/** RFC 9309 §2.3.1.5: lines that cannot be parsed are skipped, and the rest still count. */
export function forEachLine(file: string, visit: (line: Line) => void): void {
  const text = file.includes('\r') ? file.replace(/\r\n?/g, '\n') : file;
  let afterGap = false;
  for (let start = 0, end = 0, number = 1; end >= 0; start = end + 1, number++) {
    end = text.indexOf('\n', start);
    const content = end === start ? '' : withoutComment(text.slice(start, end < 0 ? undefined : end));
    if (content === '') {
      afterGap = true;
      continue;
    }
    const record = RECORD.exec(content);
    const name = record && directiveOf(record[1] ?? '');
    if (!name) continue;
    visit({ number, name, value: content.slice(record[0].length).trimStart(), afterGap });
    afterGap = false;
  }
}

function withoutComment(written: string): string {
  const commentAt = written.indexOf('#');
  return (commentAt < 0 ? written : written.slice(0, commentAt)).trim();
}

function directiveOf(written: string): Directive | undefined {
  const name = written.toLowerCase();
  return SPELLINGS.get(name) ?? SPELLINGS.get(name.replace(/[-_ ]/, ''));
}
