import { isLoopback } from '../config/hosts.js';
import type { Settings } from '../config/schema.js';
import { VERSION } from '../config/version.js';
import { Refusal } from '../refusal/refusal.js';
import { parseTarget } from '../terms/path/target.js';
import type { Credentials } from './credentials.js';
import type { Ring } from './keys/ring.js';
import { BOT_PAGE_PATH } from './publish/profile.js';

/** How requests are presented just now. It is worked out when something changes, never for a request. */
export interface Stance {
  readonly ring: Ring;
  readonly agentUrl: string;
  readonly signedUserAgent: string;
  readonly unsignedUserAgent: string;
  /** What a request to each kind of address gets. */
  readonly privateSites: Treatment;
  readonly publicSites: Treatment;
  /** One sentence for the operator. */
  readonly summary: string;
}

export type Treatment = 'signed' | 'unsigned' | Refusal;

export interface Situation {
  readonly settings: Settings['identity'];
  readonly listenerUrl: string;
  /** The last that could be read. */
  readonly credentials: Credentials;
  /** Why they cannot be read now. */
  readonly fault: string | undefined;
  /** This process has run as an edge in good standing, so it may not slip into unsigned requests. */
  readonly wasEnrolled: boolean;
}

type Policy = Pick<Stance, 'privateSites' | 'publicSites' | 'summary'>;

const GO_PUBLIC = 'set identity.url to the public https origin that leads to the identity listener';

export function stanceOf(situation: Situation): Stance {
  const { settings, listenerUrl, credentials } = situation;
  const agentUrl = credentials.enrolment?.hubUrl ?? settings.url ?? listenerUrl;
  const unsignedUserAgent = `${settings.productToken}/${VERSION}`;
  return {
    ring: credentials.ring,
    agentUrl,
    signedUserAgent: `${unsignedUserAgent} (+${agentUrl}${BOT_PAGE_PATH})`,
    unsignedUserAgent,
    ...policyOf(situation, agentUrl),
  };
}

function policyOf({ settings, credentials, fault, wasEnrolled }: Situation, agentUrl: string): Policy {
  const { enrolment } = credentials;
  const { signing, productToken } = settings;
  if (signing === 'off')
    return everywhere('unsigned', 'No request is signed: set identity.signing to auto to sign.');
  if (fault) return refusing("The proxy's keys or enrolment cannot be read.", fault);
  if (wasEnrolled && !enrolment) {
    const step = 'this edge was disconnected from its hub; restart it to run standalone, or connect again.';
    return refusing('The proxy was disconnected from the hub that vouched for its key.', step);
  }
  if (enrolment?.revoked) {
    const step = `${agentUrl} revoked the key (${enrolment.revoked.reason}); run "goodguest connect" with a new invitation.`;
    return wasEnrolled || signing === 'required'
      ? refusing("The proxy's key was revoked by its hub.", step)
      : everywhere('unsigned', `No request is signed: ${step}`);
  }
  if (enrolment && enrolment.productToken !== productToken) {
    const step = `the hub's edges go by ${enrolment.productToken}, not ${productToken}; restart to take that name.`;
    return refusing('The proxy goes by another name than the hub that vouches for its key.', step);
  }
  if (enrolment || isPublic(agentUrl)) {
    return everywhere('signed', `Every request is signed, and sites find the key at ${agentUrl}.`);
  }
  if (signing === 'auto') {
    const summary = `Public sites get no signature, as they could not fetch the key: ${GO_PUBLIC}.`;
    return { privateSites: 'signed', publicSites: 'unsigned', summary };
  }
  return {
    privateSites: 'signed',
    publicSites: unavailable(
      "The operator requires signatures, and a public site could not fetch the proxy's key.",
    ),
    summary: `Public sites are refused, as signing is required and they could not fetch the key: ${GO_PUBLIC}.`,
  };
}

function isPublic(url: string): boolean {
  const origin = parseTarget(url)?.origin;
  return origin !== undefined && origin.secure && !isLoopback(origin.hostname);
}

function everywhere(treatment: Treatment, summary: string): Policy {
  return { privateSites: treatment, publicSites: treatment, summary };
}

/** The agent is told `detail`. Paths and the hub's own words are for the operator alone. */
function refusing(detail: string, cause: string): Policy {
  return everywhere(
    unavailable(`${detail} It fetches nothing rather than go unsigned.`),
    `Every request is refused: ${cause}`,
  );
}

function unavailable(detail: string): Refusal {
  return new Refusal('signing-unavailable', detail);
}
