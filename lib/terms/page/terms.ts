import { resolveUrl, type Target } from '../../http/target.js';
import type { RslDocument } from '../rsl/document.js';
import type { Statement } from '../usage/statement.js';

/** A licence within a page's head. `readAt` is in milliseconds. */
export type InlineLicence = RslDocument & { readonly text: string; readonly readAt: number };

/** The terms that arrive with a page. */
export interface PageTerms {
  statements: Statement[];
  licenceUrls: Target[];
  inlineLicences: InlineLicence[];
  /** The page has a licence that cannot be had. Our own words, completing "The licence …". */
  unreadable?: string;
  /** The page asks that no copy of it be kept. */
  forbidsCaching?: true;
}

/** Each costs a request or a parse, so a page may not name them without end. */
const MAX_LICENCES = 8;
const MAX_LINK_LENGTH = 2048;

export function noTerms(): PageTerms {
  return { statements: [], licenceUrls: [], inlineLicences: [] };
}

export function unlessEmpty(terms: PageTerms): PageTerms | undefined {
  const count = terms.statements.length + terms.licenceUrls.length + terms.inlineLicences.length;
  return count > 0 || terms.unreadable || terms.forbidsCaching ? terms : undefined;
}

/** A statement that rules out nothing new would never be the one to decide. */
export function addStatement({ statements }: PageTerms, statement: Statement): void {
  const isNew = statement.disallows.some(
    (use) => !statements.some(({ disallows }) => disallows.includes(use)),
  );
  if (isNew) statements.push(statement);
}

/** Whether a link's `rel` and `type` make it an RSL licence; a link to prose, such as CC BY, is not one. */
export function isLicenceLink(rel: string | undefined, type: string | undefined): boolean {
  return isLicenceRelation(rel) && isRslType(type);
}

export function isLicenceRelation(rel: string | undefined): boolean {
  return /(?:^|\s)licen[sc]e(?:\s|$)/i.test(rel ?? '');
}

export function isRslType(type: string | undefined): boolean {
  return /^\s*application\/rsl\+xml\s*(?:;|$)/i.test(type ?? '');
}

export function addLicenceLink(terms: PageTerms, reference: string, base: Target): void {
  if (terms.unreadable) return;
  const url = resolveLink(reference, base);
  if (url) addLicenceUrl(terms, url);
  else
    terms.unreadable = `is named by a link that is not an http or https URL of at most ${MAX_LINK_LENGTH} characters`;
}

function resolveLink(reference: string, base: Target): Target | undefined {
  return reference.trim() === '' || reference.length > MAX_LINK_LENGTH
    ? undefined
    : resolveUrl(reference, base);
}

/** Whether one more licence may be added; if not, the terms become unreadable. */
export function checkLicenceLimit(terms: PageTerms): boolean {
  if (terms.licenceUrls.length + terms.inlineLicences.length >= MAX_LICENCES) {
    terms.unreadable ??= `is one of more than ${MAX_LICENCES} that come with the page`;
  }
  return !terms.unreadable;
}

/** All of both bind: nothing in the head lifts what a header said. */
export function mergePageTerms(
  fromHeaders: PageTerms | undefined,
  fromHead: PageTerms | undefined,
): PageTerms | undefined {
  if (!fromHeaders || !fromHead) return fromHeaders ?? fromHead;
  const merged: PageTerms = {
    statements: [...fromHeaders.statements, ...fromHead.statements],
    licenceUrls: [...fromHeaders.licenceUrls],
    inlineLicences: [...fromHeaders.inlineLicences, ...fromHead.inlineLicences],
  };
  const unreadable = fromHeaders.unreadable ?? fromHead.unreadable;
  if (unreadable) merged.unreadable = unreadable;
  if (fromHeaders.forbidsCaching ?? fromHead.forbidsCaching) merged.forbidsCaching = true;
  for (const url of fromHead.licenceUrls) addLicenceUrl(merged, url);
  return merged;
}

function addLicenceUrl(terms: PageTerms, url: Target): void {
  const isKnown = terms.licenceUrls.some(({ href }) => href === url.href);
  if (!isKnown && checkLicenceLimit(terms)) terms.licenceUrls.push(url);
}
