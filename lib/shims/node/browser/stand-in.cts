// The browser's network stack requests each URL under a stand-in origin, and judges the response as if that were
// where it came from. So the relay changes the headers that depend on the origin, and the bridge changes them back.
import { createHash } from 'node:crypto';
import type { Relation } from './sites.cjs';

export type Header = readonly [name: string, value: string];

export const STAND_IN_DOMAIN = 'goodguest.invalid';

/** Holds the original of a changed header, or nothing if there was none. It is cached with the response. */
const ORIGINAL = 'goodguest-original-';
const RESOURCE_POLICY = 'cross-origin-resource-policy';

/** Chromium withholds a body of another origin that has, or looks like, such a type from a `no-cors` request. */
const MEDIA_TYPE = /^\s*(image|audio|video|font)\/|^\s*text\/css|script/i;

/** The protocol decodes a header's value as UTF-8, where Node has one character for each byte. */
export function asBytes(value: string): string {
  return Buffer.from(value).toString('latin1');
}

/** One origin always has the same stand-in, so the browser's cache and its memory of passwords work. */
export function standInFor(url: URL): string {
  const name = createHash('sha256').update(url.origin).digest('hex').slice(0, 32);
  const credentials = url.username || url.password ? `${url.username}:${url.password}@` : '';
  return `http://${credentials}${name}.${STAND_IN_DOMAIN}${targetOf(url)}`;
}

/** The path and query. `pathname + search` would lose an empty query. */
export function targetOf({ href, protocol }: URL): string {
  return href.slice(href.indexOf('/', `${protocol}//`.length));
}

/** `relation` is that of a `no-cors` request. No other kind is judged by its origin. */
export function forStandIn(headers: readonly Header[], url: URL, relation?: Relation): Header[] {
  const valueOf = (name: string): string =>
    headers.find(([other]) => other.toLowerCase() === name)?.[1] ?? '';
  const added = new Map<string, string>();
  if (relation === 'same-origin' || relation === valueOf(RESOURCE_POLICY))
    added.set(RESOURCE_POLICY, 'cross-origin');
  if (relation === 'same-origin' && !MEDIA_TYPE.test(valueOf('content-type')))
    added.set('content-type', 'text/css');

  const originals = [...added.keys()].map((name): Header => [ORIGINAL + name, valueOf(name)]);
  const kept = headers.filter(([name]) => !added.has(name.toLowerCase()));
  const self = `'self' ${url.origin} ${url.origin.replace('http', 'ws')}`;
  const withSelf = kept.map(([name, value]): Header => {
    return [name, /^content-security-policy/i.test(name) ? value.replace(/'self'/gi, self) : value];
  });
  return [...withSelf, ...added, ...originals];
}

/** The site's own headers, or `undefined` if none was changed. */
export function fromStandIn(headers: readonly Header[]): Header[] | undefined {
  const isChanged = (name: string): boolean =>
    headers.some(([other]) => other === ORIGINAL + name.toLowerCase());
  if (!headers.some(([name]) => isChanged(name))) return undefined;
  return headers.flatMap(([name, value]): Header[] => {
    if (name.startsWith(ORIGINAL)) return value ? [[name.slice(ORIGINAL.length), value]] : [];
    return isChanged(name) ? [] : [[name, value]];
  });
}
