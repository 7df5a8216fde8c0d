import LinkHeader from 'http-link-header';
import type { HeaderList } from '../../http/headers.js';
import type { Target } from '../../http/target.js';
import { VOCABULARIES } from '../usage/preferences.js';
import { isReserved, reserveMining } from '../usage/tdmrep.js';
import { directivesFor, forbidsCaching } from './directives.js';
import { addStated, addStatedLicence, type Stated } from './stated.js';
import {
  addLicenceLink,
  addStatement,
  isLicenceLink,
  isLicenceRelation,
  noTerms,
  type PageTerms,
  unlessEmpty,
} from './terms.js';

/** The terms in a response's header fields. Each field that speaks of use is also added to `stated`. */
export function readHeaderTerms(
  headers: HeaderList,
  page: Target,
  productToken: string,
  stated: Stated = [],
): PageTerms | undefined {
  let terms: PageTerms | undefined;
  headers.forEach((name, value) => {
    switch (name) {
      case 'link':
        if (MENTIONS_LICENCE.test(value)) readLinkField(value, page, (terms ??= noTerms()), stated);
        return;
      case 'content-usage':
      case 'content-signal':
        addStated(stated, VOCABULARIES[name].title, value);
        return readPreferences(name, value, page, (terms ??= noTerms()));
      case 'tdm-reservation':
        addStated(stated, 'TDM-Reservation', value);
        return readReservation(value, page, (terms ??= noTerms()));
      case 'tdm-policy':
        return addStated(stated, 'TDM-Policy', value);
      case 'x-robots-tag':
        addStated(stated, 'X-Robots-Tag', value);
        return readDirectives(directivesFor(productToken, value), page, (terms ??= noTerms()));
    }
  });
  return terms && unlessEmpty(terms);
}

function readPreferences(
  name: keyof typeof VOCABULARIES,
  value: string,
  page: Target,
  terms: PageTerms,
): void {
  const { title, parse } = VOCABULARIES[name];
  const preferences = parse(value);
  if (!preferences) return;
  const { disallows, text } = preferences;
  const rule = { text: `${title}: ${text}` };
  addStatement(terms, { subject: `The page's ${title} header`, disallows, source: { url: page.href }, rule });
  if (preferences.forbidsCaching) terms.forbidsCaching = true;
}

function readReservation(value: string, page: Target, terms: PageTerms): void {
  // A repeated field may arrive joined by commas.
  if (!value.split(',').some(isReserved)) return;
  addStatement(
    terms,
    reserveMining("The page's TDM-Reservation header", 'TDM-Reservation: 1', { url: page.href }),
  );
}

function readDirectives(directives: ReadonlySet<string>, page: Target, terms: PageTerms): void {
  if (forbidsCaching(directives)) terms.forbidsCaching = true;
  if (!directives.has('noai')) return;
  addStatement(
    terms,
    reserveMining("The page's X-Robots-Tag header", 'X-Robots-Tag: noai', { url: page.href }),
  );
}

const MENTIONS_LICENCE = /licen[sc]e/i;
const MENTIONS_RSL = /rsl\+xml/i;
const MENTIONS_RELATION = /rel\*? ?=[^;=]*licen[sc]e/i;
// A comma ends a member, except within <…> or quotes.
const MEMBER = /(?:<[^<>]*>|"(?:[^"\\]|\\.)*"?|[^,])+/g;
const MAX_PARAMETERS = 512;
const VALUELESS_PARAMETER = /; ?[\w-]+ ?(?=;|$)/g;

/** Reads one `Link` field a member at a time, so that a fault in one member cannot hide a licence in another. */
function readLinkField(value: string, page: Target, terms: PageTerms, stated: Stated): void {
  for (const member of value.replace(/\s+/g, ' ').match(MEMBER) ?? []) {
    if (terms.unreadable || !MENTIONS_RELATION.test(member)) continue;
    const links = linksIn(member);
    for (const { rel, uri } of links) if (isLicenceRelation(rel)) addStatedLicence(stated, uri, page);
    if (!MENTIONS_RSL.test(member)) continue;
    const link = links.find(({ rel, type }) => isLicenceLink(rel, type));
    // An unclosed `<` in the member before would make both into one wrong URL.
    if (link && !link.uri.includes('<')) addLicenceLink(terms, link.uri, page);
    else terms.unreadable = 'is named in a Link header that is malformed';
  }
}

function linksIn(member: string): LinkHeader.Reference[] {
  const parametersAt = member.indexOf('>') + 1;
  // The library takes a parameter with no value for the start of the next one's name.
  const parameters = member.slice(parametersAt).replace(VALUELESS_PARAMETER, '');
  // It also copies every parameter for each relation.
  if (parameters.length > MAX_PARAMETERS) return [];
  try {
    return LinkHeader.parse(member.slice(0, parametersAt) + parameters).refs;
  } catch {
    return [];
  }
}
