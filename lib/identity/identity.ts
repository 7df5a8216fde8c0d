import type { IncomingMessage, ServerResponse } from 'node:http';
import { messageOf } from '../config/errors.js';
import type { Settings } from '../config/schema.js';
import { Refusal } from '../refusal/refusal.js';
import { formatSeconds, toSeconds } from '../signature/lifetimes.js';
import { archiveKeys, CredentialReader, type Credentials } from './credentials.js';
import { PROOF_MARGIN_SECONDS } from './enrolment/protocol.js';
import { StandingMonitor } from './enrolment/standing.js';
import { isReadableByAll } from './keys/formats.js';
import { PublicationMonitor } from './publish/monitor.js';
import { ownDirectory, type Publication, sendText, servePages } from './publish/pages.js';
import { basePathOf, BOT_PAGE_PATH, noContactWarning, profileOf } from './publish/profile.js';
import { tryReadPublication } from './publish/record.js';
import { RequestSigner } from './signer.js';
import { type SigningPolicy, signingPolicyFor } from './signing-policy.js';

export interface IdentityOptions {
  /** Where the identity listener is. It stands in for `identity.url` until that is set. */
  readonly listenerUrl: string;
  readonly warn: (line: string) => void;
  /** Whether to follow the state folder and ask the hub. A command that soon ends does neither. */
  readonly watch: boolean;
  /** In milliseconds. */
  readonly now?: () => number;
}

export interface Description {
  readonly productToken: string;
  readonly keyId: string;
  readonly standing: 'standalone' | 'enrolled' | 'revoked';
  /** The hub's, for a revocation. */
  readonly reason?: string;
  /** Where sites look for the key. */
  readonly agentUrl: string;
  readonly signsPublicSites: boolean;
  /** They get neither a signed request nor an unsigned one. */
  readonly refusesPublicSites: boolean;
  /** One sentence: whether public sites get signatures, and the step that changes it. */
  readonly summary: string;
}

/** What is known, with no request, of whether sites can find the key. */
export interface PublicationState {
  readonly publishedBy: 'hub' | 'files' | 'listener' | undefined;
  /** `undefined` if nobody has looked since the files were written, and always for the listener. */
  readonly published: boolean | undefined;
  readonly proofExpires?: string;
}

/** How soon a running proxy notices what `keys`, `connect` or `disconnect` did. */
const POLL_MILLISECONDS = 500;

/** One name under which this proxy visits sites, with its keys. */
export class Identity {
  readonly signer: RequestSigner;
  readonly #now: () => number;
  readonly #reader: CredentialReader;
  readonly #standing: StandingMonitor;
  readonly #publication: PublicationMonitor;
  readonly #timer: NodeJS.Timeout | undefined;
  #credentials: Credentials;
  #readError: Error | undefined;
  #wasEnrolled = false;
  /** Stands for the keys as they were last archived. */
  #archived: string | undefined;

  /** Makes a key on first start. Throws a UsageError if a key file or the enrolment record is damaged. */
  constructor(
    private settings: Settings,
    private readonly options: IdentityOptions,
  ) {
    this.#now = options.now ?? Date.now;
    this.#reader = new CredentialReader(settings.stateDir);
    this.#standing = new StandingMonitor(this.#reader.enrolments, this.#now, options.warn, () =>
      this.#refresh(),
    );
    this.#publication = new PublicationMonitor(this.#now, options.warn);
    this.#credentials = this.#read(settings);
    this.signer = new RequestSigner(this.#currentPolicy(), settings.identity, this.#now);
    this.#archive();
    const { keyFile, url, contact } = settings.identity;
    if (this.hubUrl && (keyFile ?? url)) {
      options.warn(
        `This edge is enrolled at ${this.hubUrl}, so identity.keyFile and identity.url are not used.`,
      );
    } else if (keyFile && isReadableByAll(keyFile)) {
      options.warn(`Every user of this machine can read the key file ${keyFile}; run chmod 600 on it.`);
    }
    if (!options.watch) return;
    // An edge's pages are its hub's, and so is the contact.
    if (!contact && !this.hubUrl && this.signer.signs(false))
      options.warn(noContactWarning(this.signer.policy.agentUrl, 'identity.contact'));
    this.#timer = setInterval(() => this.#poll(), POLL_MILLISECONDS).unref();
    this.#poll();
  }

  get productToken(): string {
    return this.settings.identity.productToken;
  }

  get url(): string {
    return this.signer.policy.agentUrl;
  }

  /** The hub's origin, for as long as there is an enrolment record. */
  get hubUrl(): string | undefined {
    return this.#credentials.enrolment?.hubUrl;
  }

  /** Answers a request to the identity listener. */
  readonly handle = (request: IncomingMessage, response: ServerResponse): void => {
    // Whatever is served may be cached for an hour, so it must not be even one poll behind.
    this.#refresh();
    const { hubUrl } = this;
    if (hubUrl)
      return sendText(response, 404, `This edge's key is published by its hub: ${hubUrl}${BOT_PAGE_PATH}`);
    const { ring, agentUrl } = this.signer.policy;
    const publish = (): Publication => ({
      profile: profileOf(this.settings, agentUrl),
      directory: ownDirectory(ring, agentUrl, toSeconds(this.#now())),
    });
    servePages(request, response, publish, basePathOf(agentUrl));
  };

  describe(): Description {
    const { enrolment } = this.#credentials;
    const { agentUrl, publicSites, summary } = this.signer.policy;
    return {
      productToken: this.productToken,
      keyId: this.signer.keyId,
      standing: !enrolment ? 'standalone' : enrolment.revoked ? 'revoked' : 'enrolled',
      ...(enrolment?.revoked && { reason: enrolment.revoked.reason }),
      agentUrl,
      signsPublicSites: publicSites === 'signed',
      refusesPublicSites: publicSites instanceof Refusal,
      summary,
    };
  }

  publication(): PublicationState {
    const { enrolment } = this.#credentials;
    if (enrolment?.revoked) return { publishedBy: 'hub', published: false };
    if (enrolment) {
      const published = enrolment.proofExpires - toSeconds(this.#now()) >= PROOF_MARGIN_SECONDS;
      return { publishedBy: 'hub', published, proofExpires: formatSeconds(enrolment.proofExpires) };
    }
    if (this.settings.identity.url === undefined) return { publishedBy: undefined, published: false };
    const record = tryReadPublication(this.settings);
    if (!record) return { publishedBy: 'listener', published: undefined };
    const { keyIds, fetchedAt, proofsExpire } = record;
    return {
      publishedBy: 'files',
      published: keyIds.includes(this.signer.keyId) && (fetchedAt === undefined ? undefined : true),
      proofExpires: proofsExpire === undefined ? undefined : formatSeconds(proofsExpire),
    };
  }

  /** Throws a UsageError if the keys could not be read under these settings. */
  requireKeys(settings: Settings): void {
    this.#read(settings);
  }

  /** Throws a UsageError, and changes nothing, if the keys cannot be read. */
  reconfigure(settings: Settings): void {
    this.requireKeys(settings);
    this.settings = settings;
    this.#refresh();
    this.signer.reconfigure(settings.identity);
  }

  async close(): Promise<void> {
    clearInterval(this.#timer);
    await Promise.all([this.#standing.close(), this.#publication.close()]);
  }

  #poll(): void {
    this.#refresh();
    if (this.#readError) return;
    const { enrolment, ring } = this.#credentials;
    if (enrolment) this.#standing.checkIfDue(enrolment, this.settings);
    else this.#publication.checkIfDue(this.settings, ring);
  }

  #refresh(): void {
    try {
      this.#credentials = this.#read(this.settings);
      this.#readError = undefined;
    } catch (error) {
      this.#readError = error as Error;
    }
    this.#archive();
    const before = this.signer.policy.summary;
    this.signer.policy = this.#currentPolicy();
    if (this.signer.policy.summary !== before) this.options.warn(this.signer.policy.summary);
  }

  /** A failure stops no request: a state folder may be read-only where the keys are in a file of their own. */
  #archive(): void {
    const { ring, enrolment } = this.#credentials;
    const keys = [...ring.map(({ key }) => key.id), enrolment?.revoked?.isFinal].join();
    if (keys === this.#archived) return;
    this.#archived = keys;
    try {
      archiveKeys(this.settings, this.#credentials, toSeconds(this.#now()));
    } catch (error) {
      this.options.warn(
        `The public keys are not being kept for "goodguest keys export". ${messageOf(error)}`,
      );
    }
  }

  #read({ identity }: Settings): Credentials {
    const { ring, enrolment } = this.#reader.read(identity.keyFile, toSeconds(this.#now()));
    if (enrolment && !enrolment.revoked) this.#wasEnrolled = true;
    return { ring, enrolment: enrolment && this.#standing.latest(enrolment) };
  }

  #currentPolicy(): SigningPolicy {
    return signingPolicyFor({
      settings: this.settings.identity,
      listenerUrl: this.options.listenerUrl,
      credentials: this.#credentials,
      fault: this.#readError,
      wasEnrolled: this.#wasEnrolled,
    });
  }
}
