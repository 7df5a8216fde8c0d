import { NextStep } from '../pacing/resume-points.js';
import type { Target } from '../http/target.js';
import { Refusal } from '../refusal/refusal.js';
import { accept } from './accept.js';
import { withFix } from './advice.js';
import { authorise, route } from './authorise.js';
import type { AgentRequest, AgentResponse, Context } from './context.js';
import { type Attempt, fetchPage, fetchService, recordAttempt } from './fetch.js';
import { inspect } from './inspect.js';
import { present } from './present.js';
import { retryFor, retryKey } from './retry.js';
import type { Runtime } from './runtime.js';

type Result = AgentResponse | Refusal;

/** The life of a request; docs/architecture.md draws it. It never throws. */
export async function handle(runtime: Runtime, request: AgentRequest, context: Context): Promise<Result> {
  try {
    const destination = await route(runtime, request, context, runtime.rateLimits);
    const result =
      destination instanceof Refusal
        ? destination
        : await (destination.isService ? callService : getPage)(
            runtime,
            request,
            context,
            destination.target,
          );
    return result instanceof Refusal ? withFix(result, request) : result;
  } catch (error) {
    return context.refusalFor(error);
  }
}

async function callService(
  runtime: Runtime,
  request: AgentRequest,
  context: Context,
  target: Target,
): Promise<Result> {
  const response = await fetchService(runtime, request, context, target);
  return response instanceof Refusal ? response : present(runtime, request, context, target, response);
}

/** A response may call for a retry in its own place, so this is a loop of attempts. */
function getPage(runtime: Runtime, request: AgentRequest, context: Context, target: Target): Promise<Result> {
  return runtime.resumePoints.run<Attempt, Result>(retryKey(request), { target }, (attempt) =>
    attemptPage(runtime, request, context, attempt),
  );
}

async function attemptPage(
  runtime: Runtime,
  request: AgentRequest,
  context: Context,
  attempt: Attempt,
): Promise<Result | NextStep<Attempt>> {
  const authorisation = await authorise(runtime, request, context, attempt.target);
  if (authorisation instanceof Refusal) return authorisation;

  const fetched = await fetchPage(runtime, request, context, attempt, authorisation);
  if (fetched instanceof Refusal || fetched instanceof NextStep) return fetched;

  let result: Result | NextStep<Attempt> | undefined;
  try {
    const retry = await retryFor(runtime, request, attempt, fetched);
    if (retry) return (result = retry instanceof Refusal ? retry : new NextStep(retry));

    const inspected = await inspect(runtime, request, context, authorisation, fetched);
    const accepted = await accept(runtime, request, context, attempt, fetched, inspected);
    if (accepted instanceof Refusal || accepted instanceof NextStep) return (result = accepted);

    return (result = await present(runtime, request, context, attempt.target, fetched.response, accepted));
  } finally {
    if (result instanceof NextStep) recordAttempt(runtime, context, fetched);
    if (!(result && 'body' in result)) fetched.response.body.cancel();
  }
}
