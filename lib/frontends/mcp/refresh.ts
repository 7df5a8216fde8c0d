import { parseUrl, type Target } from '../../http/target.js';

export interface Refresh {
  readonly seconds: number;
  readonly target: Target;
}

/** The HTML Standard's "shared declarative refresh steps". */
const REFRESH = /^\s*([\d.]+)(?:[\s;,]+(?:url\s*=\s*)?(?:"([^"]*)|'([^']*)|(.*)))?/is;

/** Reads a `Refresh` header or a meta refresh. With no URL, it leads to `page` again. */
export function parseRefresh(content: string, page: Target, base: string): Refresh | undefined {
  const [, seconds, ...urls] = REFRESH.exec(content) ?? [];
  const reference = urls.join('').trim();
  const target = reference ? parseUrl(URL.parse(reference, base)?.href ?? '') : page;
  return seconds && target ? { seconds: parseInt(seconds) || 0, target } : undefined;
}
