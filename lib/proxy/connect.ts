import { Refusal } from '../refusal/refusal.js';
import { parseOrigin } from '../terms/path/target.js';
import { identify } from './errand.js';
import type { Exchange } from './exchange.js';
import { badRequest, type Passage } from './receive.js';
import type { Visitor } from './visitor.js';

/**
 * CONNECT never opens a tunnel. Node 22 and later send `CONNECT host:80` for plain http URLs, so that one is
 * accepted, and what follows is read and judged as requests for that host.
 */
export function passageFor(
  visitor: Visitor,
  exchange: Exchange,
  within: Passage | undefined,
): Passage | Refusal {
  const { url: authority = '' } = exchange.request;
  const isPlain = authority.endsWith(':80');
  const origin = /:\d+$/.test(authority) ? parseOrigin(!isPlain, authority) : undefined;
  exchange.notes.url = origin?.href;
  const agent = identify(visitor, exchange, within);
  if (agent instanceof Refusal) return agent;
  if (origin && isPlain)
    return within
      ? badRequest('CONNECT cannot be nested.')
      : { origin, authorization: exchange.fields.first('proxy-authorization') };
  const detail =
    "The client asked for a tunnel (CONNECT). The proxy cannot see a URL inside one, so it could neither obey the site's rules nor sign.";
  return new Refusal('tunnel-refused', detail);
}
