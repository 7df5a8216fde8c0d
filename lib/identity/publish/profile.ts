import type { Settings } from '../../config/schema.js';
import { type Use, USES } from '../../terms/uses.js';

export const CARD_PATH = '/.well-known/signature-agent-card.json';
export const BOT_PAGE_PATH = '/bot';

/** What is said in public about a bot. Each claim comes from a setting. */
export interface Profile {
  /** The origin from the settings, never from a request's `Host`. */
  readonly url: string;
  readonly productToken: string;
  readonly contact: string | undefined;
  readonly ipsUrl: string | undefined;
  readonly uses: readonly Use[];
  /** Who signs: one proxy, each edge of a hub, or nobody. */
  readonly signer: 'proxy' | 'edges' | 'nobody';
}

/** Every use that the proxy or one of its agents declares. */
export function declaredUses({ use, agents }: Settings): Use[] {
  const declared = [...use, ...Object.values(agents).flatMap((agent) => agent.use ?? [])];
  return USES.filter((each) => declared.includes(each));
}

export function profileOf(settings: Settings, url: string): Profile {
  const { productToken, contact, ipsUrl, signing } = settings.identity;
  const signer = signing === 'off' ? 'nobody' : 'proxy';
  return { url, productToken, contact, ipsUrl, uses: declaredUses(settings), signer };
}
