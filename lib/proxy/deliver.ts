import { respell } from '../gate/locate/redirect.js';
import type { Answer } from '../outbound/answer.js';
import { Refusal } from '../refusal/refusal.js';
import type { Grant } from '../terms/decide.js';
import type { Target } from '../terms/path/target.js';
import type { Errand } from './errand.js';
import { fieldsForClient, licenceField, urlField } from './fields.js';
import { relay } from './relay.js';
import type { Visitor } from './visitor.js';

/** Gives the client an answer that has been judged, with the proxy's own fields. */
export async function deliver(
  { settings, marks }: Visitor,
  { exchange, asked, webSocket }: Errand,
  requested: Target,
  answer: Answer,
  licences: Grant['licences'],
): Promise<Refusal | undefined> {
  const location = asked.origin.secure ? undefined : answer.fields.first('location');
  const respelled = location === undefined ? undefined : respell(location, asked, requested);
  // The mark must be in the store before the client, at once and perhaps at another replica, follows.
  if (respelled?.standsFor) await marks.named(respelled.standsFor);
  if (answer.body.state instanceof Refusal) return answer.body.state;

  const own = ['Goodguest-Id', exchange.id, 'Goodguest-Url', urlField(requested.href)];
  if (licences.length > 0) {
    own.push('Goodguest-Licence', licenceField(licences));
    exchange.notes.licences = licences.map(({ url }) => url);
  }
  const fields = fieldsForClient(answer.fields, own, respelled?.location);
  if (webSocket && answer.status === 101) {
    exchange.handedOver = 101;
    webSocket.open([...fields, 'Connection', 'Upgrade', 'Upgrade', 'websocket']);
  } else {
    const { idleSeconds, serviceSeconds } = settings.limits;
    // A little over the limit for a site, so that a site that stalls is named as the cause.
    relay(exchange, answer, fields, ((exchange.notes.service ? serviceSeconds : idleSeconds) + 2) * 1000);
  }
  return undefined;
}
