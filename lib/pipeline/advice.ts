import { serviceListOf } from '../config/services.js';
import type { HttpRequest } from '../http/message.js';
import { hasCredentials } from '../http/secrets.js';
import { isWaitRefusal } from '../pacing/pace.js';
import type { WaitBudget } from '../pacing/wait-budget.js';
import { CATALOGUE } from '../refusal/catalogue.js';
import type { Refusal } from '../refusal/refusal.js';
import type { Context } from './context.js';

const SITE_TERMS = /^(?:robots|terms|usage|licence)-(?!payment)|^crawl-delay$/;
/** The most that `--max-wait` takes. */
const MAX_WAIT_SECONDS = 86_400;

/** Adds the flag with which the operator could mend a refusal, where there is one. */
export function withFix(refusal: Refusal, request: HttpRequest, { wait }: Context): Refusal {
  const { origin } = request.target;
  const { code, grounds } = refusal;
  // The guard brings its own remedy for an address that no setting allows.
  if (code === 'private-address' && !grounds.remedy)
    return refusal.with({ fix: `--allow-private ${origin.hostname}` });
  const advised = isWaitRefusal(refusal) ? withLongerWait(refusal, wait) : refusal;
  if (!SITE_TERMS.test(code)) return advised;
  const list = serviceListOf(origin);
  if (!list && !hasCredentials(request)) return advised;
  const fix = `--service ${list ?? origin.hostname}`;
  const remedy = `This looks like a call to an API, and the proxy took it for a visit to a site. If the operator has an account at ${origin.hostname}, they can list it in services (or pass ${fix}). Until then, the site's terms bind.`;
  return refusal.with({ fix, remedy: advised === refusal ? remedy : `${remedy} ${advised.grounds.remedy}` });
}

function withLongerWait(refusal: Refusal, { spentMs, limitSeconds }: WaitBudget): Refusal {
  // Turns slip a little, so the wait that is named is a round figure above the one that was needed.
  const neededSeconds = Math.max(limitSeconds, spentMs / 1000 + (refusal.grounds.retryAfter ?? 0));
  const seconds = (Math.floor(neededSeconds / 60) + 1) * 60;
  if (seconds > MAX_WAIT_SECONDS) return refusal;
  const fix = `--max-wait ${seconds}`;
  const remedy = `${CATALOGUE[refusal.code].remedy} This request could wait ${limitSeconds} s in all; the operator can allow more with ${fix}.`;
  return refusal.with({ fix, remedy });
}
