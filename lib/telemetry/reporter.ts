import { randomUUID } from 'node:crypto';
import type { Settings } from '../config/schema.js';
import { isOffLimits } from '../gate/admit/host-rules.js';
import type { Documents } from '../gate/documents/documents.js';
import { gapMsOf, type Pace } from '../gate/pacing/pacer.js';
import type { Permit } from '../gate/rule.js';
import type { Outbound } from '../outbound/outbound.js';
import type { Signer } from '../outbound/signer.js';
import { Refusal } from '../refusal/refusal.js';
import type { Soon } from '../store/soon.js';
import { type Origin, parseUrl } from '../terms/path/target.js';
import type { Courier } from './courier.js';
import { findEndpoint } from './discovery.js';
import { MANIFEST } from './manifest.js';
import type { Outbox } from './outbox.js';

export interface ReporterParts {
  readonly settings: Settings;
  readonly documents: Documents;
  readonly outbound: Outbound;
  readonly signer: Signer;
  readonly outbox: Outbox;
  readonly courier: Courier;
}

/** One report to make of a retrieval. */
export interface Duty {
  readonly endpoint: string;
  /** The licence that demands it; absent if the operator volunteers it. */
  readonly demandedBy: string | undefined;
}

/** On a paced site, a manifest is kept for this many turns, so that its page gets one. */
const MANIFEST_TURNS = 4;
const UNSIGNED = 'this request would not be signed, so no report of it could be tied to a key';

/** Works out which usage reports a page needs, and hands them to the outbox. */
export class Reporter {
  readonly #parts: ReporterParts;

  constructor(parts: ReporterParts) {
    this.#parts = parts;
  }

  /** Why no report can go to an endpoint, as a clause. With none given, it is the manifest's, not yet known. */
  readonly cannotReport = (endpoint: string | undefined): string | undefined => {
    const { settings, outbox } = this.#parts;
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
  plan(permit: Permit): Soon<Duty[] | Refusal> {
    return permit.reports.length > 0 || this.#parts.settings.telemetry.report === 'always'
      ? this.#plan(permit)
      : [];
  }

  /** Stores the reports of a retrieval. It is called before the body is released. */
  file(
    duties: readonly Duty[],
    permit: Permit,
    keyId: string | undefined,
    fetchId: string | undefined,
  ): Refusal | undefined {
    const { outbox, courier } = this.#parts;
    for (const { endpoint, demandedBy } of duties) {
      const event = {
        id: randomUUID(),
        type: 'content_retrieved',
        timestamp: new Date().toISOString(),
        source_role: 'agent',
        content_url: permit.target.href,
        content_telemetry_id: fetchId,
        license_ref: demandedBy,
      };
      const store = (agentId: string): string | undefined =>
        outbox.add([{ endpoint, agentId, event: JSON.stringify(event) }])
          ? undefined
          : "the proxy's outbox cannot be written";
      const obstacle = keyId === undefined ? UNSIGNED : (outbox.obstacle(endpoint) ?? store(keyId));
      if (!obstacle) courier.dispatch([endpoint]);
      else if (demandedBy) return refuseDemand(demandedBy, obstacle);
    }
    return undefined;
  }

  /** Looks for a site's manifest in the background, for the pages to come. */
  discover(origin: Origin): void {
    const { settings, documents } = this.#parts;
    if (settings.telemetry.report !== 'always') return;
    void findEndpoint(origin, (url) =>
      documents.probe(MANIFEST, url, { isLocated: true, needsTls: true, yields: true }),
    );
  }

  async #plan({ target, reports, pace }: Permit): Promise<Duty[] | Refusal> {
    const { settings, documents } = this.#parts;
    const { origin } = target;
    const duties = new Map<string, Duty>();
    for (const { endpoint: named, licenceUrl } of reports) {
      const endpoint = named ? parseUrl(named)?.href : await this.#demandedEndpoint(origin, pace);
      if (endpoint instanceof Refusal) return endpoint;
      if (!endpoint)
        return refuseDemand(licenceUrl, 'neither it nor a manifest of the site names an endpoint');
      const obstacle = await this.#obstacle(origin, endpoint);
      if (obstacle) return refuseDemand(licenceUrl, obstacle);
      duties.set(endpoint, { endpoint, demandedBy: licenceUrl });
    }
    const isVolunteer = settings.telemetry.report === 'always';
    const endpoint = isVolunteer
      ? await findEndpoint(origin, (url) => documents.recall(MANIFEST, url))
      : undefined;
    if (endpoint && !duties.has(endpoint) && !(await this.#obstacle(origin, endpoint))) {
      duties.set(endpoint, { endpoint, demandedBy: undefined });
    }
    return [...duties.values()];
  }

  /** A refusal is of the proxy's own making, such as a turn that is too far off. */
  async #demandedEndpoint(origin: Origin, pace: Pace): Promise<string | Refusal | undefined> {
    const options = { isLocated: true, needsTls: true, keepMs: MANIFEST_TURNS * gapMsOf(pace) };
    let refusal: Refusal | undefined;
    const endpoint = await findEndpoint(origin, async (url) => {
      const found = await this.#parts.documents.probe(MANIFEST, url, options);
      if (found instanceof Refusal) refusal = found;
      return found;
    });
    return endpoint ?? refusal;
  }

  async #obstacle(site: Origin, endpoint: string): Promise<string | undefined> {
    const { outbound, signer } = this.#parts;
    const receiver = parseUrl(endpoint)?.origin;
    const [toSite, toReceiver] = await Promise.all([outbound.vet(site), receiver && outbound.vet(receiver)]);
    if (toReceiver instanceof Refusal && toReceiver.code === 'private-address')
      return 'their endpoint is at a private address';
    const isUnsigned = !(toSite instanceof Refusal) && !signer.signs(toSite.isPrivate) && !signer.blocked();
    return isUnsigned ? UNSIGNED : this.cannotReport(endpoint);
  }
}

function refuseDemand(licenceUrl: string, obstacle: string): Refusal {
  const detail = `The site's licence demands a report of each retrieval, which cannot be made: ${obstacle}.`;
  const remedy =
    obstacle === UNSIGNED
      ? 'Use another source, or ask the operator to give the proxy a public identity (identity.url).'
      : undefined;
  return new Refusal('licence-reporting', detail, { source: { url: licenceUrl }, remedy });
}
