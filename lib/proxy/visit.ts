import { randomUUID } from 'node:crypto';
import { upgraded } from '../gate/locate/locator.js';
import type { Answer } from '../outbound/answer.js';
import type { OutgoingRequest, Pacing, Turn } from '../outbound/request.js';
import { Refusal } from '../refusal/refusal.js';
import type { Soon } from '../store/soon.js';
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
  const { gate, convoy, detours } = visitor;

  const errand = receive(visitor, exchange, entrance);
  if (errand instanceof Refusal) return errand;
  await convoy.join();

  const admission = gate.admit(errand.agent, errand.asked.origin);
  if (admission instanceof Refusal) return admission;
  exchange.notes.observed = admission.observed?.code;
  if (admission.isService) return callService(visitor, errand);

  const located = await gate.locate(errand.asked, errand.isSensitive);
  if (located instanceof Refusal) return located;

  const first: Attempt = { target: located };
  let attempt = (detours.isEmpty ? undefined : detours.take(likenessOf(errand))) ?? first;
  for (;;) {
    const outcome = await tryOnce(visitor, errand, attempt);
    if (outcome instanceof Refusal && attempt !== first) detours.leave(likenessOf(errand), attempt, outcome);
    if (outcome instanceof Refusal || !outcome) return outcome;
    attempt = outcome;
  }
}

/** Steps 4 to 8. An answer may call for another attempt in place of itself. */
async function tryOnce(
  visitor: Visitor,
  errand: Errand,
  attempt: Attempt,
): Promise<Attempt | Refusal | undefined> {
  const { gate, reporter, pacer, convoy } = visitor;
  const { notes, presence } = errand.exchange;
  const { target, isWhole } = attempt;

  notes.url = target.href;
  const permit = await gate.rule(target, errand.agent.uses);
  if (permit instanceof Refusal) return explained(permit, errand, target);
  const duties = await reporter.plan(permit);
  if (duties instanceof Refusal) return duties;
  if (duties.length > 0) notes.telemetryId ??= randomUUID();

  const queuedAt = performance.now();
  const nextTurn = (): Soon<Turn | Refusal | undefined> => gate.awaitTurn(permit, presence);
  const turn = await nextTurn();
  if (turn instanceof Refusal) return turn;
  if (turn) notes.waitedMs = (notes.waitedMs ?? 0) + Math.round(performance.now() - queuedAt);

  const request = requestFor(errand, target, { isService: false, isWhole, telemetryId: notes.telemetryId });
  const answer = await send(visitor, errand, request, { turn, nextTurn });
  if (answer instanceof Refusal) return answer;
  await (pacer.hear(target.origin, answer) ?? convoy.join());

  const next = await detour(visitor, errand, attempt, request, answer);
  if (next) {
    answer.body.discard();
    return next;
  }
  const granted = await inspect(visitor, errand, permit, duties, answer);
  if (granted instanceof Refusal) return granted;
  reporter.discover(target.origin);
  return deliver(visitor, errand, target, answer, granted.licences);
}

/** All that decides which detours a request may take. */
function likenessOf({ method, asked, isSensitive }: Errand): string {
  return `${method} ${asked.href} ${isSensitive}`;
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
  { turn, nextTurn }: Pacing = {},
): Promise<Answer | Refusal> {
  return outbound.send(request, {
    turn,
    nextTurn,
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
