import type * as Tldts from 'tldts';
import { lazyPackage } from '../../config/package.js';
import { parseUrl, type Target } from '../../http/target.js';
import { type Refused, ToolError } from './proxy.js';

/** Each costs a turn at its site. */
const MAX_PARTS = { frame: 10, styleSheet: 4 };
const MAX_SECONDS = 30;
const TOO_SLOW = `the parts of the page took more than ${MAX_SECONDS} s`;

const loadTldts = lazyPackage<typeof Tldts>('tldts');

/** Limits the frames and style sheets of one page, and keeps their failures from failing the page. */
export class Parts {
  readonly #signal: AbortSignal;
  readonly #left = { ...MAX_PARTS };
  #deadline: number | undefined;

  constructor(signal: AbortSignal) {
    this.#signal = signal;
  }

  /** A string completes "It was not read, because". */
  async get<Part extends object>(
    kind: keyof typeof MAX_PARTS,
    url: string,
    load: (target: Target, signal: AbortSignal) => Promise<Part | Refused>,
  ): Promise<Part | string> {
    const target = parseUrl(url);
    if (!target) return 'its URL is not valid';
    if (this.#left[kind]-- <= 0) return `only ${MAX_PARTS[kind]} are read for a page`;
    const ms = (this.#deadline ??= performance.now() + MAX_SECONDS * 1000) - performance.now();
    if (ms <= 0) return TOO_SLOW;
    const timeout = new AbortController();
    const timer = setTimeout(() => timeout.abort(), ms);
    try {
      const part = await load(target, AbortSignal.any([this.#signal, timeout.signal]));
      if (!('refusal' in part)) return part;
      return timeout.signal.aborted ? TOO_SLOW : `the proxy answered ${part.refusal.code}`;
    } catch (error) {
      this.#signal.throwIfAborted();
      if (timeout.signal.aborted) return TOO_SLOW;
      if (error instanceof ToolError) return 'the request for it failed';
      throw error;
    } finally {
      clearTimeout(timer);
    }
  }
}

export function isSameSite(url: string, page: Target): boolean {
  const siteOf = (href: string): string =>
    loadTldts().getDomain(href, { allowPrivateDomains: true }) ?? new URL(href).hostname;
  return siteOf(url) === siteOf(page.origin.href);
}
