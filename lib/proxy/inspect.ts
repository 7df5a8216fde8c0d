import { isRedirect } from '../gate/locate/redirect.js';
import type { Permit } from '../gate/rule.js';
import type { Answer } from '../outbound/answer.js';
import { Refusal } from '../refusal/refusal.js';
import type { Duty } from '../telemetry/reporter.js';
import type { Errand } from './errand.js';
import { readPageTerms } from './page-terms.js';
import type { Visitor } from './visitor.js';

/** Judges an answer by the terms that came with it, and files its reports, before any of its body is released. */
export async function inspect(
  { settings, agents, gate, reporter }: Visitor,
  { exchange, agent, method }: Errand,
  before: Permit,
  planned: readonly Duty[],
  answer: Answer,
): Promise<Permit | Refusal> {
  const { status, fields, introduction } = answer;
  // These carry no content to have terms, and the client needs them as they are.
  if ((isRedirect(status) && fields.first('location')) || status === 429 || status >= 500) return before;

  // What is remembered of a page serves every agent, so it is read for all their uses.
  const arrival = await readPageTerms(answer, method, before.target, agents.uses, settings);
  if (arrival instanceof Refusal) return arrival;
  const permit = await gate.review(before, agent.uses, answer, arrival);
  if (permit instanceof Refusal) return permit;
  const duties = permit === before ? planned : await reporter.plan(permit);
  if (duties instanceof Refusal) return duties;

  // Content Telemetry §4.3: only an answer with content is a retrieval.
  const isRetrieval = status < 300 && method !== 'HEAD';
  if (!isRetrieval || duties.length === 0) return permit;
  return reporter.file(duties, permit, introduction?.keyId, exchange.notes.telemetryId) ?? permit;
}
