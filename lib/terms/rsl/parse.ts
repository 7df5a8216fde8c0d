import { PatternIndex } from '../path/pattern-index.js';
import { parseScope } from '../path/scope.js';
import type { Entry, PathScope, RslDocument, Unreadable } from './document.js';
import { readOffers } from './offer.js';
import { find, readXml } from './xml.js';

export type { RslDocument } from './document.js';

export const MOST_LICENCE_BYTES = 512 * 1024;

/** Reads leniently, since half the licences in use break the grammar; but doubt never widens a right. */
export function parseRsl(text: string): RslDocument | Unreadable {
  if (Buffer.byteLength(text) > MOST_LICENCE_BYTES) return { unreadable: 'is larger than 512 KiB' };
  const root = readXml(text);
  if ('unreadable' in root) return root;
  const contents = find(root, 'content');
  if (contents.length === 0) return { unreadable: 'has no <content> element' };

  const scopes = new Map<string, PathScope>();
  const unscoped: Entry[] = [];
  for (const content of contents) {
    const url = content.attributes.get('url');
    const offers = readOffers(content);
    if (!url) {
      unscoped.push({ authority: undefined, offers });
      continue;
    }
    const { authority, path } = parseScope(url);
    const scope = scopes.get(path.text);
    if (scope) scope.entries.push({ authority, offers });
    else scopes.set(path.text, { pattern: path, entries: [{ authority, offers }] });
  }
  const maxAge = root.attributes.get('max-age') ?? '';
  return {
    maxAgeDays: /^0*[1-9]\d{0,8}$/.test(maxAge) ? Number(maxAge) : undefined,
    scopes: new PatternIndex(scopes.values()),
    unscoped,
  };
}
