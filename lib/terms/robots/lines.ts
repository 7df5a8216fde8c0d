/** One `name: value` line of a robots.txt, with its comment removed. */
export interface Line {
  /** Counted from 1. */
  readonly number: number;
  /** In lower case. */
  readonly name: string;
  readonly value: string;
  /** A blank or comment-only line stands between this record and the one before it. */
  readonly afterGap: boolean;
}

// The second form is a common slip, `Disallow /private`, whose meaning is plain.
const RECORD = /^([a-z][a-z_ -]{0,30}?)\s*:(.*)$|^([a-z-]+)\s+(\S+)$/is;

const RESPELLINGS = new Map([
  ['useragent', 'user-agent'],
  ['crawldelay', 'crawl-delay'],
  ['content-signals', 'content-signal'],
  ['licence', 'license'],
  ...['dissallow', 'dissalow', 'disalow', 'diasllow', 'disallaw'].map((slip) => [slip, 'disallow'] as const),
]);

/** RFC 9309 §2.3.1.5: lines that cannot be parsed are skipped, and the rest still count. */
export function* linesOf(text: string): Generator<Line> {
  let number = 0;
  let afterGap = false;
  for (const written of text.split(/\r\n|\r|\n/)) {
    number++;
    const commentAt = written.indexOf('#');
    const content = (commentAt < 0 ? written : written.slice(0, commentAt)).trim();
    if (content === '') afterGap = true;
    const record = content && RECORD.exec(content);
    if (!record) continue;
    const name = (record[1] ?? record[3] ?? '').toLowerCase().replace(/[_ ]/g, '-');
    const value = (record[2] ?? record[4] ?? '').trim();
    yield { number, name: RESPELLINGS.get(name) ?? name, value, afterGap };
    afterGap = false;
  }
}
