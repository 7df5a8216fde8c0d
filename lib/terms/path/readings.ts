import { spellPath } from '../../http/percent-encoding.js';

export const MAX_READINGS = 64;

/** Servers apply some of these, in some order, before they look a path up. */
const OPERATIONS = {
  'decode-separators': (path: string) => path.replace(/%2F|%5C/g, '/').replaceAll('%3B', ';'),
  'merge-slashes': (path: string) => path.replace(/\/{2,}/g, '/'),
  'resolve-dots': resolveDots,
  'strip-parameters': (path: string) => path.replace(/;[^/]*/g, ''),
};

export type Operation = keyof typeof OPERATIONS;

/** One path that a server might take a request to mean. */
export interface Reading {
  /** In the one spelling, with the query. */
  readonly path: string;
  /** The fewest operations that reach it, in order; none for the path as requested. */
  readonly operations: readonly Operation[];
}

const OPEN_TO_READING = /%2F|%5C|%3B|\/\/|;|\/\.\.?(?:\/|$)/;

/**
 * Every reading of a request's path, nearest first, starting with the path as requested;
 * `undefined` if there are more than `MAX_READINGS`. The query is never operated on.
 */
export function readingsOf(pathAndQuery: string): Reading[] | undefined {
  const spelled = spellPath(pathAndQuery);
  const queryAt = spelled.indexOf('?');
  const requested = queryAt < 0 ? spelled : spelled.slice(0, queryAt);
  if (!OPEN_TO_READING.test(requested)) return [{ path: spelled, operations: [] }];

  // A Map's iterator reaches what is added meanwhile, which makes this a breadth-first search.
  const found = new Map<string, Operation[]>([[requested, []]]);
  for (const [path, operations] of found) {
    for (const [name, operate] of Object.entries(OPERATIONS)) {
      const next = operate(path);
      if (!found.has(next)) found.set(next, [...operations, name as Operation]);
    }
    if (found.size > MAX_READINGS) return undefined;
  }
  const query = spelled.slice(requested.length);
  return Array.from(found, ([path, operations]) => ({ path: path + query, operations }));
}

// RFC 3986 §5.2.4, for a path that starts with a slash.
function resolveDots(path: string): string {
  if (!path.includes('/.')) return path;
  const segments = path.split('/').slice(1);
  const kept: string[] = [];
  for (const segment of segments) {
    if (segment === '..') kept.pop();
    else if (segment !== '.') kept.push(segment);
  }
  if (segments.at(-1) === '.' || segments.at(-1) === '..') kept.push('');
  return `/${kept.join('/')}`;
}
