import { serviceListOf } from '../config/services.js';
import type { HttpRequest } from '../http/message.js';
import { hasCredentials } from '../http/secrets.js';
import type { Refusal } from '../refusal/refusal.js';

const SITE_TERMS = /^(?:robots|terms|usage|licence)-(?!payment)|^crawl-delay$/;

/** Adds the flag with which the operator could mend a refusal, where there is one. */
export function withFix(refusal: Refusal, request: HttpRequest): Refusal {
  const { origin } = request.target;
  const { code, grounds } = refusal;
  // The guard brings its own remedy for an address that no setting allows.
  if (code === 'private-address' && !grounds.remedy)
    return refusal.with({ fix: `--allow-private ${origin.hostname}` });
  if (!SITE_TERMS.test(code)) return refusal;
  const list = serviceListOf(origin);
  if (!list && !hasCredentials(request)) return refusal;
  const fix = `--service ${list ?? origin.hostname}`;
  const remedy = `This looks like a call to an API, and the proxy took it for a visit to a site. If the operator has an account at ${origin.hostname}, they can list it in services (or pass ${fix}). Until then, the site's terms bind.`;
  return refusal.with({ fix, remedy });
}
