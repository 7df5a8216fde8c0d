import { randomUUID } from 'node:crypto';
import { messageOf } from '../config/errors.js';
import type { Settings } from '../config/schema.js';
import { isOffLimits } from '../routing/operator-rules.js';
import type { Documents } from '../documents/documents.js';
import { Unreadable } from '../documents/kind.js';
import { gapMsOf, type Pace } from '../pacing/pace.js';
import { WaitBudget } from '../pacing/wait-budget.js';
import type { Permit } from '../policy/rule.js';
import { redactUrl } from '../http/secrets.js';
import { type Origin, parseUrl, resolveUrl, type Target } from '../http/target.js';
import type { Signer } from '../outbound/signer.js';
import type { Transport } from '../outbound/transport.js';
import { Refusal } from '../refusal/refusal.js';
import { endpointIn, findEndpoint, type Finding, INVALID, MANIFEST } from './manifest.js';
import type { Outbox } from './outbox.js';
import type { ReportSender } from './report-sender.js';

export interface ReporterDeps {
  readonly settings: Settings;
  readonly documents: Documents;
  readonly transport: Transport;
  readonly signer: Signer;
  readonly outbox: Outbox;
  readonly reportSender: ReportSender;
  readonly warn: (line: string) => void;
}

/** One report to make of a retrieval. */
export interface Obligation {
  readonly endpoint: string;
  /** The licence that demands it; absent if the operator volunteers it. */
  readonly demandedBy: string | undefined;
}

/** On a paced site, a manifest is kept for this many turns, so that its page gets one. */
const MANIFEST_TURNS = 5;
const UNSIGNED = 'this request would not be signed, so no report of it could be tied to a key';

/** Works out which usage reports a page needs, and hands them to the outbox. */
export class Reporter {
  readonly #deps: ReporterDeps;

  constructor(deps: ReporterDeps) {
    this.#deps = deps;
  }

  /** Why no report can go to an endpoint, as a clause. With none given, it is the manifest's, not yet known. */
  readonly cannotReport = (endpoint: string | undefined): string | undefined => {
    const { settings, outbox } = this.#deps;
    if (settings.telemetry.report === 'never')
      return 'the operator has switched reports off (telemetry.report)';
    if (endpoint === undefined) return outbox.obstacle();
    const url = parseUrl(endpoint);
    if (!url?.origin.secure) return 'their endpoint is not an https URL';
    return isOffLimits(settings.rules, url.origin)
      ? "the operator's rules deny their endpoint"
      : outbox.obstacle(url.href);
  };

  /** The reports that fetching a page brings, or the refusal if a demanded one cannot honestly be made. */
  async plan({ target, reports, pace }: Permit, wait: WaitBudget): Promise<Obligation[] | Refusal> {
    const { settings, documents } = this.#deps;
    const isVolunteer = settings.telemetry.report === 'always';
    if (reports.length === 0 && !isVolunteer) return [];
    const { origin } = target;
    const obligations = new Map<string, Obligation>();
    for (const { endpoint: named, manifest, licenceUrl } of reports) {
      const pointer = manifest ? resolveUrl(manifest, parseUrl(licenceUrl) ?? target) : undefined;
      const endpoint = named
        ? parseUrl(named)?.href
        : await this.#demandedEndpoint(origin, pointer, pace, wait);
      if (endpoint instanceof Refusal) return endpoint;
      if (endpoint instanceof Unreadable) return refuseUnread(licenceUrl, endpoint);
      if (!endpoint)
        return refuseDemand(licenceUrl, 'neither it nor a manifest of the site names an endpoint');
      const obstacle = await this.#obstacle(origin, endpoint);
      if (obstacle) return refuseDemand(licenceUrl, obstacle);
      obligations.set(endpoint, { endpoint, demandedBy: licenceUrl });
    }
    const endpoint = isVolunteer
      ? await findEndpoint(origin, (url) => documents.recall(MANIFEST, url))
      : undefined;
    if (
      typeof endpoint === 'string' &&
      !obligations.has(endpoint) &&
      !(await this.#obstacle(origin, endpoint))
    ) {
      obligations.set(endpoint, { endpoint, demandedBy: undefined });
    }
    return [...obligations.values()];
  }

  /** Stores the reports of a retrieval. It is called before the body is released. */
  async file(
    obligations: readonly Obligation[],
    permit: Permit,
    keyId: string | undefined,
    fetchId: string | undefined,
  ): Promise<Refusal | undefined> {
    const { outbox, reportSender } = this.#deps;
    for (const { endpoint, demandedBy } of obligations) {
      const event = {
        id: randomUUID(),
        type: 'content_retrieved',
        timestamp: new Date().toISOString(),
        source_role: 'agent',
        content_url: redactUrl(permit.target.href),
        content_telemetry_id: fetchId,
        license_ref: demandedBy && redactUrl(demandedBy),
      };
      const store = async (agentId: string): Promise<string | undefined> =>
        (await outbox.add([{ endpoint, agentId, event: JSON.stringify(event) }]))
          ? undefined
          : "the proxy's outbox cannot be written";
      const obstacle = keyId === undefined ? UNSIGNED : (outbox.obstacle(endpoint) ?? (await store(keyId)));
      if (!obstacle) reportSender.dispatch([endpoint]);
      else if (demandedBy) return refuseDemand(demandedBy, obstacle);
    }
    return undefined;
  }

  /** Looks for a site's manifest in the background, for the pages to come. */
  discover(origin: Origin): void {
    const { settings, documents } = this.#deps;
    if (settings.telemetry.report !== 'always') return;
    const wait = new WaitBudget(settings.pacing.maxWaitSeconds);
    findEndpoint(origin, (url) =>
      documents.probe(MANIFEST, url, { wait, isLocated: true, needsTls: true, isBackground: true }),
    ).catch((error: unknown) =>
      this.#deps.warn(`The search for a manifest met a fault: ${messageOf(error)}.`),
    );
  }

  /** The manifest that the licence points to is asked first. A refusal is of the proxy's own making. */
  async #demandedEndpoint(
    origin: Origin,
    pointer: Target | undefined,
    pace: Pace,
    wait: WaitBudget,
  ): Promise<Finding> {
    const { documents } = this.#deps;
    const options = { wait, needsTls: true, keepMs: MANIFEST_TURNS * gapMsOf(pace) };
    const pointedTo = pointer && endpointIn(await documents.probe(MANIFEST, pointer, options));
    return (
      pointedTo ??
      findEndpoint(origin, (url) => documents.probe(MANIFEST, url, { ...options, isLocated: true }))
    );
  }

  async #obstacle(site: Origin, endpoint: string): Promise<string | undefined> {
    const { transport, signer } = this.#deps;
    const receiver = parseUrl(endpoint)?.origin;
    const [toSite, toReceiver] = await Promise.all([
      transport.route(site),
      receiver && transport.route(receiver),
    ]);
    if (toReceiver instanceof Refusal && toReceiver.code === 'private-address')
      return 'their endpoint is at a private address';
    const isUnsigned = !(toSite instanceof Refusal) && !signer.signs(toSite.isPrivate) && !signer.blocked();
    return isUnsigned ? UNSIGNED : this.cannotReport(endpoint);
  }
}

/** A manifest that is down may be back soon; one that is invalid or closed to us will not be. */
function refuseUnread(licenceUrl: string, { cause, retryAfter }: Unreadable): Refusal {
  const refusal = refuseDemand(
    licenceUrl,
    `the manifest that should say where to send it cannot be read (${cause})`,
  );
  return retryAfter === undefined || cause === INVALID.cause
    ? refusal
    : refusal.with({ retryAfter, remedy: 'Retry after the time in Retry-After, or use another source.' });
}

function refuseDemand(licenceUrl: string, obstacle: string): Refusal {
  const detail = `The site's licence demands a report of each retrieval, which cannot be made: ${obstacle}.`;
  const remedy =
    obstacle === UNSIGNED
      ? 'Use another source, or ask the operator to give the proxy a public identity (identity.url).'
      : undefined;
  return new Refusal('licence-reporting', detail, { source: { url: licenceUrl }, remedy });
}
