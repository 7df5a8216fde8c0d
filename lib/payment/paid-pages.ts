import { hash } from 'node:crypto';
import { siteOf } from '../documents/site.js';
import { hasSecret } from '../http/secrets.js';
import { parseUrl, type Target } from '../http/target.js';
import type { PageMemory } from '../policy/page-memory.js';
import type { Refusal } from '../refusal/refusal.js';
import type { Store } from '../store/store.js';
import { noTerms, type PageTerms } from '../terms/page/terms.js';
import { parseRsl } from '../terms/rsl/parse.js';
import type { Statement } from '../terms/usage/statement.js';

/** A page's terms as JSON. It leaves out the page's URL, which may hold a secret. */
interface StoredTerms {
  readonly savedAt: number;
  readonly statements: readonly Omit<Statement, 'source'>[];
  readonly licenceUrls: readonly string[];
  readonly inlineLicences: readonly string[];
  readonly unreadable: string | undefined;
}

const DAY_MS = 86_400_000;
const KEEP_MS = 30 * DAY_MS;
const RESTORED_MS = 3_600_000;
const SECRET_LINK =
  'withheld this page when it was last bought, and its URL was not kept, since it holds a secret';
const UNREADABLE: PageTerms = {
  ...noTerms(),
  unreadable: 'may be in a part of the page that could not be read when it was last bought',
};

/** Keeps paid pages' terms in the store, so that no process pays again for a page that it may not have. */
export class PaidPages {
  readonly #store: Store;
  readonly #memory: PageMemory;
  readonly #productToken: string;

  constructor(store: Store, memory: PageMemory, productToken: string) {
    this.#store = store;
    this.#memory = memory;
    this.#productToken = productToken;
  }

  /** Call it once a paid page has been judged. */
  async save(target: Target, refusal: Refusal | undefined): Promise<void> {
    const known = this.#memory.recall(target);
    const terms = known ?? (refusal?.code === 'terms-unreadable' ? UNREADABLE : undefined);
    if (!terms) return void (await this.#store.remove(this.#keyOf(target)));
    const licenceUrls = terms.licenceUrls.map(({ href }) => href).filter((href) => !hasSecret(href));
    const mayLackCause = refusal && licenceUrls.length < terms.licenceUrls.length;
    const stored: StoredTerms = {
      savedAt: Date.now(),
      statements: terms.statements.map((statement) => ({ ...statement, source: undefined })),
      licenceUrls,
      inlineLicences: terms.inlineLicences.map(({ text }) => text),
      unreadable: terms.unreadable ?? (mayLackCause ? SECRET_LINK : undefined),
    };
    await this.#store.save(this.#keyOf(target), stored, known ? KEEP_MS : DAY_MS);
  }

  /** Call it before a page is paid for. It returns whether there are terms that this process did not know. */
  async restore(target: Target): Promise<boolean> {
    if (this.#memory.recall(target)) return false;
    const stored = await this.#store.load<StoredTerms>(this.#keyOf(target));
    if (!stored) return false;
    const forgottenAt = await this.#store.load<number>(forgottenKey(siteOf(target.origin)));
    if (forgottenAt !== undefined && forgottenAt >= stored.savedAt) return false;
    this.#memory.remember(target, termsOf(stored, target), RESTORED_MS, JSON.stringify(stored).length);
    return true;
  }

  forgetSite(site: string): Promise<void> {
    return this.#store.save(forgottenKey(site), Date.now(), KEEP_MS);
  }

  /** A page may address its terms to one bot. */
  #keyOf({ href }: Target): string {
    return `paid-page:${hash('sha256', `${this.#productToken} ${href}`)}`;
  }
}

function forgottenKey(site: string): string {
  return `paid-pages-forgotten:${site}`;
}

function termsOf(
  { savedAt, statements, licenceUrls, inlineLicences, unreadable }: StoredTerms,
  page: Target,
): PageTerms {
  return {
    ...noTerms(),
    statements: statements.map((statement) => ({ ...statement, source: { url: page.href } })),
    licenceUrls: licenceUrls.flatMap((href) => parseUrl(href) ?? []),
    inlineLicences: inlineLicences.flatMap((text) => {
      const document = parseRsl(text);
      return 'unreadable' in document ? [] : { ...document, text, readAt: savedAt };
    }),
    unreadable,
  };
}
