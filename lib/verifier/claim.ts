// The name that a request claims in `User-Agent`. Anyone can claim any name.

/** A link or a mail address, where another's name may stand without being claimed. */
const LINK = /^\+|:\/\/|@/;
const BOT_LIKE = /(bot|crawler|spider)(?![a-z])/i;
/** What browsers call themselves. */
const BROWSERS = ['mozilla', 'opera', 'msie', 'konqueror'];
const MAX_NAME_LENGTH = 64;

export function isName(text: string): boolean {
  return text.length <= MAX_NAME_LENGTH && /^\w[\w.-]*( [\w.-]+)*$/.test(text);
}

/** The words of a `User-Agent`, without versions and links. */
function tokensOf(userAgent: string): string[] {
  const parts = userAgent.split(/[\s;,()[\]]+/).filter((part) => !LINK.test(part));
  return parts.map((part) => part.split('/', 1)[0] ?? '').filter(isName);
}

/** Those of `names` that are whole tokens of the header, in any letter case: `Googlebot-Image` is not `Googlebot`. */
export function namesIn(userAgent: string, names: readonly string[]): string[] {
  const tokens = ` ${tokensOf(userAgent).join(' ')} `.toLowerCase();
  return names.filter((name) => tokens.includes(` ${name.toLowerCase()} `));
}

/** The name of a client that the operator has not named, going by how bots write theirs. A browser has none. */
export function likelyName(userAgent: string): string | undefined {
  const tokens = tokensOf(userAgent);
  const compatible = tokens.findIndex((token) => token.toLowerCase() === 'compatible');
  const candidates = [tokens.find((token) => BOT_LIKE.test(token)), tokens[compatible + 1], tokens[0]];
  return candidates.find((token) => token && !BROWSERS.includes(token.toLowerCase()));
}
