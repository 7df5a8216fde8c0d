import type { Target } from '../http/target.js';
import { Refusal } from '../refusal/refusal.js';
import { accept } from './accept.js';
import { withFix } from './advice.js';
import { type Attempt, isRetry, type Retry } from './attempt.js';
import { authorise, route } from './authorise.js';
import type { AgentRequest, AgentResponse, Context } from './context.js';
import { callService, fetchPage } from './fetch.js';
import { holdIfRepeat } from './hold-repeats.js';
import { inspect } from './inspect.js';
import { present } from './present.js';
import { recordSend } from './probes.js';
import { retryFor, retryKey } from './retry.js';
import type { Runtime } from './runtime.js';

type Result = AgentResponse | Refusal;

/** The life of a request; docs/architecture.md draws it. It never throws. */
export async function handle(general: Runtime, request: AgentRequest, context: Context): Promise<Result> {
  const runtime = general.forAgent(request.agent);
  try {
    const destination = await route(runtime, request, context, runtime.rateLimits);
    if (destination instanceof Refusal) return withFix(destination, request, context);
    const { isService, target } = destination;
    const onEnd = isService ? undefined : holdIfRepeat(runtime, request, context);
    const result = await (isService ? callService : getPage)(runtime, request, context, target);
    onEnd?.(result);
    return result instanceof Refusal ? withFix(result, request, context) : result;
  } catch (error) {
    return context.refusalFor(error);
  }
}

/** The retry loop. Each attempt is judged afresh and takes its own turn. */
async function getPage(
  runtime: Runtime,
  request: AgentRequest,
  context: Context,
  target: Target,
): Promise<Result> {
  const { resumePoints } = runtime;
  const first = { target };
  // If a retry finds no turn, the client's next request begins with that retry.
  const resumed = resumePoints.isEmpty ? undefined : resumePoints.take<Attempt>(retryKey(request));
  for (let attempt = resumed ?? first; ;) {
    const outcome = await attemptPage(runtime, request, context, attempt);
    if (!isRetry(outcome))
      return attempt === first ? outcome : resumePoints.save(retryKey(request), attempt, outcome);
    attempt = nextAttempt(attempt, outcome);
  }
}

/** Every reason for another attempt, and what that attempt does differently. */
function nextAttempt(attempt: Attempt, outcome: Retry): Attempt {
  switch (outcome.retry) {
    // The site closed an idle connection just as the request went out on it.
    case 'connection':
      return { ...attempt, needsNewConnection: true };
    // It redirects between http and https.
    case 'scheme': {
      const redirectedFrom = [...(attempt.redirectedFrom ?? []), attempt.target.origin.href];
      return { ...attempt, target: outcome.target, redirectedFrom };
    }
    // Its Accept-Signature asks for a signature of another shape, which the signer now knows.
    case 'signature':
      return { ...attempt, isSignedAgain: true };
    // It sent a part of an HTML page, which may lack the head and so the terms.
    case 'range':
      return { ...attempt, isWhole: true };
    // It rejected a licence token.
    case 'token':
      return { ...attempt, rejectedToken: outcome.rejectedToken };
    // The page's own terms rule out a cached copy, or need a token or an account.
    case 'page-terms':
      return { ...attempt, knowsPageTerms: true };
    // A 402 quotes a price, and the agent has a budget.
    case 'price':
      return { ...attempt, price: outcome.price };
  }
}

async function attemptPage(
  runtime: Runtime,
  request: AgentRequest,
  context: Context,
  attempt: Attempt,
): Promise<Result | Retry> {
  const plan = await authorise(runtime, request, context, attempt.target);
  if (plan instanceof Refusal) return plan;

  const fetched = await fetchPage(runtime, request, context, attempt, plan);
  if (fetched instanceof Refusal || isRetry(fetched)) return fetched;

  const { sent, receipt, response } = fetched;
  let result: Result | Retry | undefined;
  try {
    const retry = await retryFor(runtime, request, attempt, fetched);
    if (retry) return (result = retry);

    const inspected = await inspect(runtime, request, context, plan, fetched);
    const accepted = await accept(runtime, request, context, attempt, fetched, inspected);
    if (accepted instanceof Refusal || isRetry(accepted)) return (result = accepted);

    return (result = await present(runtime, request, context, attempt.target, response, accepted));
  } finally {
    if (result && isRetry(result))
      recordSend(runtime.recordProbe, sent, receipt, response, { probe: 'retry', parent: context.id });
    if (!(result && 'body' in result)) response.body.cancel();
  }
}
