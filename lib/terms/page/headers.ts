import type { Target } from '../path/target.js';
import { isReserved, reserveMining, saysNoAi } from '../usage/mining.js';
import { VOCABULARIES } from '../usage/preferences.js';
import type { Statement } from '../usage/statement.js';
import { MENTIONS_RSL, readLinkField } from './link.js';
import { addStatement, noTerms, type PageTerms, unlessEmpty } from './terms.js';

/** The terms in a response's fields: a flat list of lower-case names and their values. */
export function readHeaderTerms(
  fields: readonly string[],
  page: Target,
  productToken: string,
): PageTerms | undefined {
  let terms: PageTerms | undefined;
  for (let index = 0; index < fields.length; index += 2) {
    const name = fields[index] ?? '';
    const value = fields[index + 1] ?? '';
    if (name === 'link' && MENTIONS_RSL.test(value)) readLinkField(value, page, (terms ??= noTerms()));
    const statement = statementIn(name, value, page, productToken);
    if (statement) addStatement((terms ??= noTerms()), statement);
  }
  return terms && unlessEmpty(terms);
}

function statementIn(name: string, value: string, page: Target, productToken: string): Statement | undefined {
  switch (name) {
    case 'content-usage':
    case 'content-signal': {
      const { title, parse } = VOCABULARIES[name];
      const preferences = parse(value);
      if (!preferences) return undefined;
      const { disallows, text } = preferences;
      const rule = { text: `${title}: ${text}` };
      return { speaker: `The page's ${title} header`, disallows, source: { url: page.href }, rule };
    }
    case 'tdm-reservation':
      // A repeated field may arrive joined by commas.
      if (!value.split(',').some(isReserved)) return undefined;
      return reserveMining("The page's TDM-Reservation header", 'TDM-Reservation: 1', { url: page.href });
    case 'x-robots-tag':
      if (!saysNoAi(value, productToken)) return undefined;
      return reserveMining("The page's X-Robots-Tag header", 'X-Robots-Tag: noai', { url: page.href });
    default:
      return undefined;
  }
}
