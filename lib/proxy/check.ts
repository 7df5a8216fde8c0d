import { randomUUID } from 'node:crypto';
import { admit } from '../gate/admit/admit.js';
import { upgraded } from '../gate/locate/locator.js';
import { type Problem, problemOf } from '../refusal/problem.js';
import { Refusal, type Rule, type Source } from '../refusal/refusal.js';
import { parseUrl, type Target } from '../terms/path/target.js';
import { describeRule } from '../terms/robots/match.js';
import type { Use } from '../terms/uses.js';
import { badRequest, refuseLongUrl } from './receive.js';
import type { Visitor } from './visitor.js';

/** What the proxy would do with a URL. Terms that come with the page itself are not known until it is fetched. */
export interface Verdict {
  readonly url: string;
  readonly allowed: boolean;
  readonly refusal?: Problem;
  /** The URL that would really be requested. */
  readonly requestUrl?: string;
  /** The host is one of `services`, so no site's terms were consulted. */
  readonly service?: true;
  /** The robots.txt that governs, and its Allow line if one decided. */
  readonly source?: Source;
  readonly rule?: Rule;
  readonly crawlDelaySeconds?: number;
  readonly licences?: readonly {
    readonly url: string;
    readonly attribution: boolean;
    readonly standard?: string;
  }[];
  /** The endpoints that a retrieval would be reported to. */
  readonly reports?: readonly string[];
}

/** A URL as a person types it, who may leave out the scheme. */
export function parseTypedUrl(text: string): Target | undefined {
  return parseUrl(/^\s*[a-z][a-z\d+.-]*:(?!\d+(?:[/?#]|\s*$))/i.test(text) ? text : `http://${text.trim()}`);
}

/** Admits, locates and rules as for a real request, and stops before the page is asked for. */
export async function checkUrl(
  visitor: Visitor,
  text: string,
  uses: readonly Use[] = visitor.settings.use,
): Promise<Verdict> {
  const { settings, gate, outbound, reporter, signer } = visitor;
  const asked = parseTypedUrl(text);
  // What cannot be parsed is not echoed, since it may hold a password.
  const url = asked?.href ?? '';
  const refuse = (refusal: Refusal, at = asked): Verdict => {
    return { url, allowed: false, refusal: problemOf(refusal, at?.href, randomUUID()) };
  };
  if (!asked) return refuse(badRequest('That is not an http or https URL with a valid host.'));

  const admission = refuseLongUrl(url, settings.limits.urlBytes) ?? admit(settings, { uses }, asked.origin);
  if (admission instanceof Refusal) return refuse(admission);
  const target = admission.isService
    ? upgraded(asked)
    : (signer.blocked() ?? (await gate.locate(asked, false)));
  if (target instanceof Refusal) return refuse(target);
  // With robots.txt in the cache nothing is dialled, so the guard is asked outright.
  const vetted = await outbound.vet(target.origin);
  if (vetted instanceof Refusal && vetted.code === 'private-address') return refuse(vetted, target);
  if (admission.isService) return { url, allowed: true, requestUrl: target.href, service: true };

  const permit = await gate.rule(target, uses);
  if (permit instanceof Refusal) return refuse(permit, target);
  const duties = await reporter.plan(permit);
  if (duties instanceof Refusal) return refuse(duties, target);
  return {
    url,
    allowed: true,
    requestUrl: target.href,
    source: permit.pace.source,
    rule: permit.access && describeRule(permit.access.rule),
    crawlDelaySeconds: permit.pace.crawlDelay?.seconds,
    licences: permit.licences,
    reports: duties.map(({ endpoint }) => endpoint),
  };
}
