// What a page says about its own use, for its record. Unlike `PageTerms`, this includes what decides nothing.
import { resolveUrl, type Target } from '../../http/target.js';

/** Lines such as `Content-Usage: train-ai=n`. */
export type Stated = string[];

/** The name of a link to a licence of any kind, whether in a header or in the head. */
export const LICENCE_LINK = 'Licence link';

/** The robots directives that withhold something. A tag that says only `index, follow` states nothing. */
export const RESTRICTION =
  /no(?:ai|archive|cache|follow|image|index|snippet|translate)|max-snippet: ?\d|unavailable_after/i;

const MAX_LINES = 16;
/** A record cuts a line shorter still, but only once it has found the secrets in it. */
const MAX_VALUE_LENGTH = 2048;
const OMITTED = 'Further statements were not recorded';

export function addStated(stated: Stated, name: string, value: string): void {
  if (stated.length > MAX_LINES) return;
  const line = `${name}: ${value.slice(0, MAX_VALUE_LENGTH).trim().replace(/\s+/g, ' ')}`;
  if (!stated.includes(line)) stated.push(stated.length < MAX_LINES ? line : OMITTED);
}

export function addStatedLicence(stated: Stated, reference: string, base: Target): void {
  if (stated.length > MAX_LINES || reference.trim() === '') return;
  const written = reference.slice(0, MAX_VALUE_LENGTH);
  addStated(stated, LICENCE_LINK, resolveUrl(written, base)?.href ?? written);
}
