// How each kind of static host is told which headers to send.

/** The response headers for one exact URL path. */
export interface HeaderRule {
  readonly path: string;
  /** Relative to the site's folder. */
  readonly file: string;
  readonly fields: Readonly<Record<string, string>>;
}

/** One rule of a `_headers` file: the line with its path, and every line up to the next such line. */
interface RuleText {
  readonly path: string | undefined;
  lines: string[];
}

/**
 * Any line that is not blank, a comment or a header starts a rule, so that an odd path never has its headers taken for
 * those of the rule above. The first may start with a byte order mark, which is read here as three characters.
 */
const PATH_LINE = /^(?:\xef\xbb\xbf)?[ \t]*(?![ \t#!]|[\w-]+[ \t]*:(?!\/\/))(.+?)[ \t]*$/;

function parseRules(text: string): RuleText[] {
  const rules: RuleText[] = [{ path: undefined, lines: [] }];
  for (const line of text.split(/\r\n?|\n/)) {
    const path = PATH_LINE.exec(line)?.[1];
    if (path) rules.push({ path, lines: [] });
    rules.at(-1)?.lines.push(line);
  }
  return rules;
}

function setsOneOf({ fields }: HeaderRule, line: string): boolean {
  const name = /^\s*([\w-]+)\s*:/.exec(line)?.[1]?.toLowerCase();
  return Object.keys(fields).some((own) => own.toLowerCase() === name);
}

/**
 * A `_headers` file, as Cloudflare Pages and Netlify read it, with `rules` in it. Only the lines that set the
 * same header for the same path are replaced. `text` and the result have one character for each byte.
 */
export function mergeHeadersFile(text: string, rules: readonly HeaderRule[]): string {
  const existing = parseRules(text.replace(/\r?\n$/, ''));
  if (text === '') existing.length = 0;
  for (const rule of rules) {
    if (!existing.some(({ path }) => path === rule.path))
      existing.push({ path: rule.path, lines: [rule.path] });
    const same = existing.filter(({ path }) => path === rule.path);
    for (const each of same) each.lines = each.lines.filter((line) => !setsOneOf(rule, line));
    same[0]?.lines.splice(1, 0, ...Object.entries(rule.fields).map(([name, value]) => `  ${name}: ${value}`));
  }
  return [...existing.flatMap(({ lines }) => lines), ''].join(text.includes('\r\n') ? '\r\n' : '\n');
}

/** The wildcard paths in a `_headers` file that also set one of the headers of `rule`. Hosts join the two values. */
export function clashingPaths(text: string, rule: HeaderRule): string[] {
  return parseRules(text).flatMap(({ path, lines }) =>
    path?.endsWith('*') &&
    rule.path.startsWith(path.slice(0, -1)) &&
    lines.some((line) => setsOneOf(rule, line))
      ? path
      : [],
  );
}

/** Lines for a `server` block whose `root` serves the site's folder at `basePath`. */
export function nginxLocations(rules: readonly HeaderRule[], basePath: string): string {
  const locations = rules.map(({ path, file, fields: { 'Content-Type': type, ...fields } }) => [
    `location = ${path} {`,
    `  try_files ${basePath}/${file} =404;`,
    `  types {}`,
    `  default_type "${type}";`,
    ...Object.entries(fields).map(
      ([name, value]) => `  add_header ${name} "${value.replaceAll('"', '\\"')}";`,
    ),
    '}',
  ]);
  return locations.flat().join('\n');
}
