import LinkHeader from 'http-link-header';
import type { Target } from '../path/target.js';
import { addLicenceLink, isLicenceLink, type PageTerms } from './terms.js';

export const MENTIONS_RSL = /rsl\+xml/i;

const MENTIONS_RELATION = /rel\*? ?=[^;=]*licen[sc]e/i;
// A comma ends a member, except within <…> or quotes.
const MEMBER = /(?:<[^<>]*>|"(?:[^"\\]|\\.)*"?|[^,])+/g;
const LONGEST_PARAMETERS = 512;
const VALUELESS_PARAMETER = /; ?[\w-]+ ?(?=;|$)/g;

/** Reads one `Link` field a member at a time, so that a fault in one member cannot hide a licence in another. */
export function readLinkField(value: string, page: Target, terms: PageTerms): void {
  for (const member of value.replace(/\s+/g, ' ').match(MEMBER) ?? []) {
    if (terms.unreadable || !MENTIONS_RSL.test(member) || !MENTIONS_RELATION.test(member)) continue;
    const link = linksIn(member).find(({ rel, type }) => isLicenceLink(rel, type));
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
  if (parameters.length > LONGEST_PARAMETERS) return [];
  try {
    return LinkHeader.parse(member.slice(0, parametersAt) + parameters).refs;
  } catch {
    return [];
  }
}
