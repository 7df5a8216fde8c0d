/** The robots directives that are terms. */
const DIRECTIVE = /(?<![\w-])no(?:ai|archive|cache)(?![\w-])/gi;

/** Robots directives that take a value, whose colon does not follow a bot's name. */
const VALUED = /^(max-(snippet|image-preview|video-preview)|unavailable_after)$/;

/** The terms that a list of robots directives sets for `productToken`. After `name:`, directives are for that bot alone. */
export function directivesFor(productToken: string, list: string): Set<string> {
  const directives = new Set<string>();
  let isForUs = true;
  for (const member of list.toLowerCase().match(/[^,]+/g) ?? []) {
    const name = /^\s*([a-z*][\w-]*)\s*:/.exec(member)?.[1];
    if (name && !VALUED.test(name)) isForUs = name === '*' || name === productToken.toLowerCase();
    if (isForUs) for (const directive of member.match(DIRECTIVE) ?? []) directives.add(directive);
  }
  return directives;
}

export function forbidsCaching(directives: ReadonlySet<string>): boolean {
  return directives.has('noarchive') || directives.has('nocache');
}
