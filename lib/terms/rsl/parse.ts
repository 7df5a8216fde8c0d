import { PatternIndex } from '../path/pattern-index.js';
import { parseScope, type Scope } from '../path/scope.js';
import type { Entry, Offer, PathScope, RslDocument, Unreadable } from './document.js';
import { readOffers, readStrayTerms } from './offer.js';
import { readXml } from './xml.js';

export type { RslDocument } from './document.js';

export const MOST_LICENCE_BYTES = 512 * 1024;

interface Pools {
  readonly scoped: Map<string, PathScope>;
  readonly unscoped: Entry[];
}

/** Reads leniently, since half the licences in use break the grammar; but doubt never widens a right. */
export function parseRsl(text: string): RslDocument | Unreadable {
  const steps = read(text);
  for (let step = steps.next(); ; step = steps.next()) if (step.done) return step.value;
}

/** The same, with a `pause` after every 32 KiB: the largest licences would hold the event loop for 100 ms. */
export async function parseRslWithPauses(
  text: string,
  pause: () => Promise<unknown>,
): Promise<RslDocument | Unreadable> {
  const steps = read(text);
  for (let step = steps.next(); ; step = steps.next()) {
    if (step.done) return step.value;
    await pause();
  }
}

function* read(text: string): Generator<void, RslDocument | Unreadable> {
  if (Buffer.byteLength(text) > MOST_LICENCE_BYTES) return { unreadable: 'is larger than 512 KiB' };
  if (text.trim() === '') return { unreadable: 'is empty' };

  const licensed: Pools = { scoped: new Map(), unscoped: [] };
  // Terms that stand outside any <license> are no alternative to it: they are pooled apart, so both must be met.
  const stray: Pools = { scoped: new Map(), unscoped: [] };
  const root = yield* readXml(text, (content) => {
    const url = content.attributes.get('url');
    const scope = url ? parseScope(url) : undefined;
    addEntry(licensed, scope, readOffers(content));
    const strayTerms = readStrayTerms(content);
    if (strayTerms) addEntry(stray, scope, [strayTerms]);
  });
  if ('unreadable' in root) return root;
  if (licensed.scoped.size + licensed.unscoped.length === 0)
    return { unreadable: 'has no <content> element' };

  const maxAge = root.attributes.get('max-age') ?? '';
  return {
    maxAgeDays: /^0*[1-9]\d{0,8}$/.test(maxAge) ? Number(maxAge) : undefined,
    scopes: new PatternIndex([...licensed.scoped.values(), ...stray.scoped.values()]),
    unscoped: [licensed.unscoped, stray.unscoped].filter((entries) => entries.length > 0),
  };
}

function addEntry({ scoped, unscoped }: Pools, scope: Scope | undefined, offers: readonly Offer[]): void {
  const entry = { authority: scope?.authority, offers };
  const entries = scope ? scoped.get(scope.path.text)?.entries : unscoped;
  if (entries) entries.push(entry);
  else if (scope) scoped.set(scope.path.text, { pattern: scope.path, entries: [entry] });
}
