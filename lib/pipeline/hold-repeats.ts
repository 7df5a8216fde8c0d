import { redirectTarget } from '../http/redirect.js';
import { isWaitRefusal } from '../pacing/pace.js';
import { Refusal } from '../refusal/refusal.js';
import type { AgentRequest, AgentResponse, Context } from './context.js';
import type { Runtime } from './runtime.js';

/**
 * A quick refusal suits a model, but a crawler retries at once and then gives the page up. So if this request repeats
 * one that found no turn, it may wait longer. The function that is returned must be told how the request ended.
 */
export function holdIfRepeat(
  { repeats, settings }: Runtime,
  request: AgentRequest,
  context: Context,
): (result: AgentResponse | Refusal) => void {
  const { maxRetryWaitSeconds } = settings.pacing;
  if (maxRetryWaitSeconds === 0) return () => {};
  const repeat = repeats.find(request);
  const waitingSince = repeat?.waitingSince ?? performance.now();
  if (repeat) {
    const patience = Number(request.headers.first('goodguest-retry-wait'));
    context.wait.hold(patience < maxRetryWaitSeconds ? patience : maxRetryWaitSeconds, waitingSince);
    // A client that times out may be back before its hang-up is seen.
    repeats.expect(request, waitingSince);
  }

  return (result) => {
    if (result instanceof Refusal || result.status >= 400) {
      const hasLeftWaiting = context.cancellation.reason && !context.isSent;
      if (hasLeftWaiting) repeats.expect(request, waitingSince);
      // A crawler has few tries, so after any failure of a repeat the next is held too.
      else if (repeat || (result instanceof Refusal && isWaitRefusal(result))) repeats.expect(request);
    } else if (repeat) {
      repeats.forget(request);
      // Scrapy counts its tries over a whole chain of redirects.
      const target = redirectTarget(result.status, result.headers, request.target);
      if (target) repeats.expect({ agent: request.agent, method: 'GET', target });
    }
  };
}
