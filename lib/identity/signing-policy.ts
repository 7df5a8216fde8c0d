import { isLoopback } from '../config/hosts.js';
import { VERSION } from '../config/package.js';
import type { Settings } from '../config/schema.js';
import { parseTarget } from '../http/target.js';
import { descriptorShortage } from '../refusal/failure.js';
import { Refusal } from '../refusal/refusal.js';
import type { Credentials } from './credentials.js';
import type { KeyRing } from './keys/ring.js';
import { BOT_PAGE_PATH } from './publish/profile.js';

/** Which requests are signed, and under which name. It is worked out when something changes, never for a request. */
export interface SigningPolicy {
  readonly ring: KeyRing;
  readonly agentUrl: string;
  readonly signedUserAgent: string;
  readonly unsignedUserAgent: string;
  /** What a request to each kind of address gets. */
  readonly privateSites: SigningMode;
  readonly publicSites: SigningMode;
  /** One sentence for the operator. */
  readonly summary: string;
}

export type SigningMode = 'signed' | 'unsigned' | Refusal;

export interface PolicyInputs {
  readonly settings: Settings['identity'];
  readonly listenerUrl: string;
  /** The last that could be read. */
  readonly credentials: Credentials;
  /** Why they cannot be read now. */
  readonly fault: Error | undefined;
  /** This process has run as an edge in good standing, so it may not slip into unsigned requests. */
  readonly wasEnrolled: boolean;
}

type SiteModes = Pick<SigningPolicy, 'privateSites' | 'publicSites' | 'summary'>;

const PUBLIC_URL_ADVICE = 'run "goodguest init" or set identity.url, then "goodguest publish"';

export function signingPolicyFor(inputs: PolicyInputs): SigningPolicy {
  const { settings, listenerUrl, credentials } = inputs;
  const agentUrl = credentials.enrolment?.hubUrl ?? settings.url ?? listenerUrl;
  const unsignedUserAgent = `${settings.productToken}/${VERSION}`;
  return {
    ring: credentials.ring,
    agentUrl,
    signedUserAgent: `${unsignedUserAgent} (+${agentUrl}${BOT_PAGE_PATH})`,
    unsignedUserAgent,
    ...siteModesOf(inputs, agentUrl),
  };
}

function siteModesOf(
  { settings, credentials, fault, wasEnrolled }: PolicyInputs,
  agentUrl: string,
): SiteModes {
  const { enrolment } = credentials;
  const { signing, productToken } = settings;
  if (signing === 'off')
    return forAllSites('unsigned', 'No request is signed: set identity.signing to auto to sign.');
  if (fault) {
    // The files may be sound, and then a retry will help.
    const shortage = descriptorShortage(fault.cause);
    return shortage
      ? forAllSites(shortage, `Every request is refused: ${fault.message}`)
      : refusing("The proxy's keys or enrolment cannot be read.", fault.message);
  }
  if (wasEnrolled && !enrolment) {
    const step = 'this edge was disconnected from its hub; restart it to run standalone, or connect again.';
    return refusing('The proxy was disconnected from the hub that vouched for its key.', step);
  }
  if (enrolment?.revoked) {
    const step = `${agentUrl} revoked the key (${enrolment.revoked.reason}); run "goodguest connect" with a new invitation.`;
    return wasEnrolled || signing === 'required'
      ? refusing("The proxy's key was revoked by its hub.", step)
      : forAllSites('unsigned', `No request is signed: ${step}`);
  }
  if (enrolment && enrolment.productToken !== productToken) {
    const step = `the hub's edges go by ${enrolment.productToken}, not ${productToken}; restart to take that name.`;
    return refusing('The proxy goes by another name than the hub that vouches for its key.', step);
  }
  if (enrolment || isPublic(agentUrl)) {
    return forAllSites(
      'signed',
      `Every request is signed, and tells sites to look for the key at ${agentUrl}.`,
    );
  }
  if (signing === 'auto') {
    const summary = `Public sites get no signature, as they could not fetch the key: ${PUBLIC_URL_ADVICE}.`;
    return { privateSites: 'signed', publicSites: 'unsigned', summary };
  }
  return {
    privateSites: 'signed',
    publicSites: unavailable(
      "The operator requires signatures, and a public site could not fetch the proxy's key.",
    ),
    summary: `Public sites are refused, as signing is required and they could not fetch the key: ${PUBLIC_URL_ADVICE}.`,
  };
}

/** Whether a site on the internet could fetch keys from this origin. */
export function isPublic(url: string): boolean {
  const origin = parseTarget(url)?.origin;
  return origin !== undefined && origin.secure && !isLoopback(origin.hostname);
}

function forAllSites(mode: SigningMode, summary: string): SiteModes {
  return { privateSites: mode, publicSites: mode, summary };
}

/** The agent is told `detail`. Paths and the hub's own words are for the operator alone. */
function refusing(detail: string, cause: string): SiteModes {
  return forAllSites(
    unavailable(`${detail} It fetches nothing rather than go unsigned.`),
    `Every request is refused: ${cause}`,
  );
}

function unavailable(detail: string): Refusal {
  return new Refusal('signing-unavailable', detail);
}
