import { DIRECTORY_PATH } from '../../signature/base.js';
import { BOT_PAGE_PATH, CARD_PATH, type Profile } from './profile.js';

/** The signature agent card of draft-meunier-webbotauth-registry. */
export function agentCard({ url, productToken, contact, ipsUrl, uses }: Profile): string {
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
