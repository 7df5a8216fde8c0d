import type { Settings } from '../../config/schema.js';
import { DIRECTORY_PATH } from '../../signature/base.js';
import { type Use, USES } from '../../terms/uses.js';

export const CARD_PATH = '/.well-known/signature-agent-card.json';
export const BOT_PAGE_PATH = '/bot';

export const DICTIONARY_LIMITS =
  "Cloudflare's verifier, and others that follow drafts before -01, do not accept the dictionary form.";

/** The path of an identity's URL, which is empty for an origin. */
export function basePathOf(url: string): string {
  return url.replace(/^\w+:\/\/[^/]*/, '');
}

/** The string form can name only an origin. */
export function formOf(form: Settings['identity']['form'], url: string): Settings['identity']['form'] {
  return basePathOf(url) === '' ? form : 'dictionary';
}

/** What is said in public about a bot. Each claim comes from a setting. */
export interface BotProfile {
  /** From the settings, never from a request's `Host`. */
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

export function profileOf(settings: Settings, url: string): BotProfile {
  const { productToken, contact, ipsUrl, signing } = settings.identity;
  const signer = signing === 'off' ? 'nobody' : 'proxy';
  return { url, productToken, contact, ipsUrl, uses: declaredUses(settings), signer };
}

/** For start-up, where the bot's pages are public and give no contact. */
export function noContactWarning(url: string, setting: string): string {
  return `${url}${BOT_PAGE_PATH} gives publishers no way to reach you; set ${setting} to an address such as mailto:bots@example.com.`;
}

/** The signature agent card of draft-meunier-webbotauth-registry. */
export function agentCard({ url, productToken, contact, ipsUrl, uses }: BotProfile): string {
  const card = {
    client_id: url + CARD_PATH,
    client_name: productToken,
    client_uri: url + BOT_PAGE_PATH,
    jwks_uri: url + DIRECTORY_PATH,
    contacts: contact === undefined ? [] : [contact],
    web_bot_auth: {
      'expected-user-agent': `${productToken}/*`,
      'rfc9309-product-token': productToken,
      'rfc9309-compliance': true,
      trigger: 'fetcher',
      purpose: uses.join(' '),
      ips_uri: ipsUrl,
    },
  };
  return `${JSON.stringify(card, null, 2)}\n`;
}
