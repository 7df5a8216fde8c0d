import { parseUrl, type Target } from '../../http/target.js';

/** A `Refresh` header, or the `content` of a meta refresh. */
export interface RefreshSource {
  readonly content: string;
  /** It is in `noscript`, so it is meant only for browsers that cannot show the page. */
  readonly isFallback: boolean;
}

export interface Refresh extends Pick<RefreshSource, 'isFallback'> {
  readonly seconds: number;
  readonly target: Target;
}

/** The HTML Standard's "shared declarative refresh steps". */
const REFRESH = /^\s*([\d.]+)(?:[\s;,]+(?:url\s*=\s*)?(?:"([^"]*)|'([^']*)|(.*)))?/is;

/** The first that is valid, and a fallback only if there is no other. With no URL, it leads to `page` again. */
export function findRefresh(
  sources: readonly RefreshSource[],
  page: Target,
  base: string,
): Refresh | undefined {
  const valid = sources.flatMap(({ content, isFallback }) => {
    const [, seconds, ...urls] = REFRESH.exec(content) ?? [];
    const reference = urls.join('').trim();
    const target = reference ? parseUrl(URL.parse(reference, base)?.href ?? '') : page;
    return seconds && target ? { seconds: parseInt(seconds) || 0, target, isFallback } : [];
  });
  return valid.find(({ isFallback }) => !isFallback) ?? valid[0];
}
