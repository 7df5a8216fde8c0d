import type { IncomingHttpHeaders } from 'node:http';
import { type Use, USES } from '../terms/uses.js';
import { mayBeForged } from './callers.js';
import { json, problem, type Reply } from './reply.js';

/** Decides a URL without requesting it. The verdict is passed on as JSON. */
export type Check = (url: string, uses?: readonly Use[]) => Promise<{ readonly allowed: boolean }>;

const USAGE =
  'Give one percent-encoded url, and optionally use: /check?url=https%3A%2F%2Fexample.com%2Fa&use=ai-train.';

export async function answerCheck(
  check: Check,
  query: URLSearchParams,
  headers: IncomingHttpHeaders,
): Promise<Reply> {
  // A check makes the proxy fetch a site's robots.txt, signed.
  if (mayBeForged(headers)) {
    return problem(403, 'In a browser, use the status page; or send the header "Goodguest-Check: 1".');
  }
  const [url, ...moreUrls] = query.getAll('url').map((text) => text.trim());
  // A stray name is most likely the tail of a URL that was not encoded, and half a URL must not be judged.
  const hasStrays = [...query.keys()].some((name) => name !== 'url' && name !== 'use');
  if (!url || moreUrls.length > 0 || hasStrays) return problem(400, USAGE);

  const words = query.getAll('use').flatMap((list) => list.toLowerCase().match(/[^\s,]+/g) ?? []);
  if (!words.every(isUse)) return problem(400, `The parameter use takes ${USES.join(', ')}.`);
  return json(await check(url, words.length > 0 ? words : undefined));
}

function isUse(word: string): word is Use {
  return (USES as readonly string[]).includes(word);
}
