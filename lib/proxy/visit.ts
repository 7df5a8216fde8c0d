import { randomUUID } from 'node:crypto';
import { upgraded } from '../gate/locate/locator.js';
import type { Answer } from '../outbound/answer.js';
import type { OutgoingRequest, Turn } from '../outbound/request.js';
import { Refusal } from '../refusal/refusal.js';
import type { Target } from '../terms/path/target.js';
import { deliver } from './deliver.js';
import { type Attempt, detour } from './detour.js';
import { type Entrance, type Errand, receive } from './errand.js';
import type { Exchange } from './exchange.js';
import { fieldsForSite, type Forwarding } from './fields.js';
import { inspect } from './inspect.js';
import type { Visitor } from './visitor.js';

/** The life of a request; docs/architecture.md draws it. It ends in a refusal, or with the answer on its way. */
export async function visit(
  visitor: Visitor,
  exchange: Exchange,
  entrance: Entrance,
): Promise<Refusal | undefined> {
  const { gate, reporter, pacer } = visitor;
  const { notes, presence } = exchange;

  const errand = receive(visitor, exchange, entrance);
  if (errand instanceof Refusal) return errand;

  const admission = gate.admit(errand.agent, errand.asked.origin);
  if (admission instanceof Refusal) return admission;
  notes.observed = admission.observed?.code;
  if (admission.isService) return callService(visitor, errand);

  const located = await gate.locate(errand.asked, errand.isSensitive);
  if (located instanceof Refusal) return located;

  for (let attempt: Attempt = { target: located }; ;) {
    const { target, isWhole } = attempt;
    notes.url = target.href;
    const permit = await gate.rule(target, errand.agent.uses);
    if (permit instanceof Refusal) return explained(permit, errand, target);
    const duties = await reporter.plan(permit);
    if (duties instanceof Refusal) return duties;
    if (duties.length > 0) notes.telemetryId ??= randomUUID();

    const queuedAt = performance.now();
    const turn = await gate.awaitTurn(permit, presence);
    if (turn instanceof Refusal) return turn;
    if (turn) notes.waitedMs = (notes.waitedMs ?? 0) + Math.round(performance.now() - queuedAt);

    const request = requestFor(errand, target, { isService: false, isWhole, telemetryId: notes.telemetryId });
    const answer = await send(visitor, errand, request, turn);
    if (answer instanceof Refusal) return answer;
    await pacer.hear(target.origin, answer);

    const next = await detour(visitor, errand, attempt, request, answer);
    if (next instanceof Refusal) return next;
    if (next) {
      answer.body.discard();
      attempt = next;
      continue;
    }
    const granted = await inspect(visitor, errand, permit, duties, answer);
    if (granted instanceof Refusal) return granted;
    reporter.discover(target.origin);
    return deliver(visitor, errand, target, answer, granted.licences);
  }
}

/** The operator has an account there, so no site's terms apply; and its keys go over TLS or not at all. */
async function callService(visitor: Visitor, errand: Errand): Promise<Refusal | undefined> {
  const target = upgraded(errand.asked);
  errand.exchange.notes.service = true;
  errand.exchange.notes.url = target.href;
  const answer = await send(visitor, errand, requestFor(errand, target, { isService: true }));
  return answer instanceof Refusal ? answer : deliver(visitor, errand, target, answer, []);
}

function requestFor(
  { exchange, method, body }: Errand,
  target: Target,
  forwarding: Forwarding,
): OutgoingRequest {
  const headers = fieldsForSite(exchange.fields, forwarding);
  return {
    kind: forwarding.isService ? 'service' : 'page',
    method,
    target,
    headers,
    body,
    presence: exchange.presence,
  };
}

function send(
  { outbound }: Visitor,
  { exchange, webSocket }: Errand,
  request: OutgoingRequest,
  turn?: Turn,
): Promise<Answer | Refusal> {
  return outbound.send(request, {
    turn,
    speaker: webSocket?.speak,
    onSent(introduction) {
      exchange.notes.requested = true;
      exchange.notes.keyId = introduction?.keyId;
    },
  });
}

/** A client that asked with `http://` would not know why TLS came into it. */
function explained(refusal: Refusal, { asked }: Errand, target: Target): Refusal {
  if (refusal.code !== 'robots-unreachable' || asked.origin.secure || !target.origin.secure) return refusal;
  return refusal.with({
    remedy:
      'Retry after the time in Retry-After, or use another source. The proxy used TLS, as it does for a host known to have it, for a request with credentials or a body, and under network.tls: require.',
  });
}
