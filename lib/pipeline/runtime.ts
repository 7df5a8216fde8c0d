import { withLabel } from '../audit/record.js';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import type { DocumentKind } from '../audit/metrics.js';
import { PageCache } from '../cache/page-cache.js';
import { type CachedOptions, type CachedResponse, withCache } from '../cache/with-cache.js';
import type { Address } from '../config/hosts.js';
import { identityOf, ownIdentityOf } from '../config/identities.js';
import type { Settings } from '../config/schema.js';
import { isService } from '../config/services.js';
import { DocumentCache } from '../documents/cache.js';
import { Documents } from '../documents/documents.js';
import { Gate } from '../policy/gate.js';
import type { Agent } from '../routing/operator-rules.js';
import { UrlResolver } from '../routing/url-resolver.js';
import { Repeats } from '../pacing/repeats.js';
import { ResumePoints } from '../pacing/resume-points.js';
import { type ScheduledOptions, Scheduler, withScheduler } from '../pacing/scheduler.js';
import { PageMemory } from '../policy/page-memory.js';
import { RateLimits } from '../routing/rate-limits.js';
import { HstsStore } from '../routing/hsts-store.js';
import { History } from '../history/history.js';
import { withHubName } from '../identity/credentials.js';
import { Identities } from '../identity/identities.js';
import type { Identity } from '../identity/identity.js';
import { download } from '../outbound/download.js';
import { type Send, withStaleRetry } from '../outbound/send.js';
import type { Signer } from '../outbound/signer.js';
import { Transport } from '../outbound/transport.js';
import { Accounts } from '../payment/accounts.js';
import { Ledger } from '../payment/ledger.js';
import { PaidPages } from '../payment/paid-pages.js';
import { Spending } from '../payment/spending.js';
import { LicenceTokens, readServerCredentials } from '../payment/tokens.js';
import { Refusal } from '../refusal/refusal.js';
import { openStore } from '../store/open.js';
import type { Store } from '../store/store.js';
import { Outbox } from '../telemetry/outbox.js';
import { type Post, ReportSender } from '../telemetry/report-sender.js';
import { Reporter } from '../telemetry/reporter.js';
import { Agents } from './agents.js';
import { type RecordProbe, withProbeRecords } from './probes.js';
import { type PageOptions, type PageResponse, withPageTurns } from './send-page.js';
import { HeadMemory } from './head-memory.js';
import { HeadSpool } from './head-spool.js';

/** What is read from the files that the settings name. It is read first, so that a failure changes nothing. */
interface ConfiguredSecrets {
  readonly agents: Agents;
  readonly accounts: Accounts;
  /** The `Authorization` header for each licence server. */
  readonly serverCredentials: ReadonlyMap<string, string>;
}

/** What is remembered of sites' terms. They are read for one product token, so no two names share it. */
interface TermsMemory {
  readonly cache: DocumentCache;
  readonly pageMemory: PageMemory;
  readonly resumePoints: ResumePoints;
}

/** What differs between identities. `settings.identity` is that of the agents which use it. */
interface IdentityParts {
  readonly settings: Settings;
  readonly signer: Signer;
  readonly documents: Documents;
  readonly gate: Gate;
  readonly reporter: Reporter;
  readonly tokens: LicenceTokens;
  readonly paidPages: PaidPages;
  readonly resumePoints: ResumePoints;
  readonly recordProbe: RecordProbe;
}

/**
 * All that a request needs, under one reading of the settings and one identity. A request keeps the one that it
 * began with. All identities share the scheduler, so a second name buys no turn.
 */
export interface Runtime extends ConfiguredSecrets, IdentityParts {
  /** The runtime of this agent's identity. */
  readonly forAgent: (agent: Agent) => Runtime;
  /** The general runtime, and every other that `forAgent` gives. */
  readonly all: () => Runtime[];
  readonly store: Store;
  readonly spending: Spending;
  readonly pageCache: PageCache;
  readonly rateLimits: RateLimits;
  readonly scheduler: Scheduler;
  readonly repeats: Repeats;
  readonly urlResolver: UrlResolver;
  readonly hsts: HstsStore;
  readonly headMemory: HeadMemory;
  readonly headSpool: HeadSpool;
  readonly transport: Transport;
  readonly sendPage: Send<PageOptions & CachedOptions, PageResponse & CachedResponse>;
  readonly sendService: Send<ScheduledOptions>;
  readonly warn: (line: string) => void;
}

export interface PipelineOptions {
  /** Where the identity listener is, or would be. */
  readonly listenerUrl: string;
  /** The proxy's own listeners, which no request may reach. */
  readonly listeners: readonly Address[];
  /** False for a command that decides a few URLs and ends. */
  readonly isLasting: boolean;
  readonly warn: (line: string) => void;
  readonly onLookup?: (kind: DocumentKind, wasFresh: boolean) => void;
  /** Marks the records of the proxy's own requests. */
  readonly label?: string;
  /** Takes the place of the transport's, for a test. */
  readonly send?: Send;
}

/** The whole proxy but its front ends. */
export interface Pipeline {
  readonly identities: Identities;
  readonly history: History;
  readonly outbox: Outbox;
  readonly ledger: Ledger;
  readonly reportSender: ReportSender;
  /** The one for the settings now in force. */
  readonly runtime: () => Runtime;
  /** Throws a UsageError, and changes nothing, if the settings cannot be used. */
  reconfigure(settings: Settings): void;
  close(): Promise<void>;
}

const PAGE_MEMORY_SHARE = 1 / 8;

/** Wires everything together. What counts or remembers is made once; a reload rebuilds only the rest. */
export async function openPipeline(given: Settings, options: PipelineOptions): Promise<Pipeline> {
  const { listenerUrl, listeners, isLasting, warn, onLookup, label } = options;
  const initial = withHubName(given);
  const initialSecrets = readSecrets(initial, isLasting);
  const identities = new Identities(initial, { listenerUrl, warn, watch: isLasting });
  const store = await openStore(initial, warn).catch(async (error: unknown) => {
    await identities.close();
    throw error;
  });
  const limits = (): Settings['limits'] => current.settings.limits;

  const history = new History({
    stateDir: initial.stateDir,
    bounds: () => current.settings.audit,
    recover: async (document) => {
      const copies = await Promise.all(current.all().map(({ documents }) => documents.storedBytes(document)));
      return copies.find((bytes) => bytes !== undefined);
    },
    warn,
  });
  const probeRecorder =
    (identity: Identity): RecordProbe =>
    (probe) => {
      const record = { ...probe, productToken: identity.productToken };
      history.record(record, JSON.stringify(withLabel(record, label)));
    };
  const onDocument = history.keepDocument.bind(history);

  const hsts = new HstsStore(store);
  const scheduler = new Scheduler(store, limits);
  const probeSender = (send: Send, probe: string, identity = identities.general): Send<ScheduledOptions> => {
    const signed: Send = (request, options) => send(request, { ...options, signer: identity.signer });
    const recorded = withProbeRecords(signed, probe, probeRecorder(identity));
    // Another probe's handshake may be waiting for this certificate.
    const limited = probe === 'issuer' ? recorded : scheduler.withProbeLimit(recorded);
    return withStaleRetry(withScheduler(limited, scheduler));
  };
  const transport = new Transport(initial, {
    signer: identities.general.signer,
    isService: (origin) => isService(current.settings.services, origin),
    ownAddresses: () => ({ listeners, hubUrl: identities.general.hubUrl }),
    onSecureResponse: (origin, headers) => hsts.worked(origin, headers),
    aroundIssuers: (send) => probeSender(send, 'issuer'),
  });
  const urlResolver = new UrlResolver(() => current.settings, hsts, transport);
  const send = options.send ?? transport.send;

  const outbox = new Outbox(join(initial.stateDir, 'outbox.db'), initial.limits.outboxReports, warn);
  const poster =
    (probe: string, identity?: Identity): Post =>
    (request, keyId) =>
      download(probeSender(send, probe, identity ?? identities.withKey(keyId)), {
        ...request,
        timeoutMs: limits().probeSeconds * 1000,
      });
  const reportSender = new ReportSender(outbox, poster('report'), warn);
  const ledger = new Ledger(initial.stateDir);
  const spending = new Spending(ledger, store, warn);

  // A token is asked for under one name, and may have been paid for, so it outlasts a reload.
  const tokensByIdentity = new WeakMap<Identity, LicenceTokens>();
  const rateLimits = new RateLimits(store);
  const heads = { headMemory: new HeadMemory(), headSpool: new HeadSpool(initial.stateDir) };
  const sendService = withStaleRetry(withScheduler(send, scheduler));
  const network = { transport, scheduler, repeats: new Repeats(), urlResolver, hsts, sendService };
  const lasting = { ...network, store, spending, rateLimits, ...heads, warn };

  const pageCache = new PageCache(initial, store, {
    mayReach: async (origin) => !((await transport.route(origin)) instanceof Refusal),
    warn,
  });
  const sendPage = withCache(withPageTurns(send, scheduler), pageCache);

  const memories = new Map<string, TermsMemory>();

  /** The general runtime. Agents that read terms alike share one, and all of them share the memory for terms. */
  function runtimeFor(settings: Settings, secrets: ConfiguredSecrets): Runtime {
    const agents = [undefined, ...Object.keys(settings.agents)];
    const keys = new Map(agents.map((agent) => [agent, termsKeyOf(settings, agent)]));
    const distinct = new Set(keys.values());
    // A reload keeps what is remembered, unless it changes the names among which the memory is divided.
    if (!isDeepStrictEqual(distinct, new Set(memories.keys()))) memories.clear();
    const bytes = Math.floor((initial.limits.cacheMemoryMegabytes * 2 ** 20) / distinct.size);

    const runtimes = new Map<string | undefined, Runtime>();
    const shared = {
      ...lasting,
      ...secrets,
      pageCache,
      sendPage,
      forAgent: ({ name }: Agent) => runtimes.get(keys.get(name) ?? keys.get(undefined)) as Runtime,
      all: () => [...runtimes.values()],
    };
    for (const [agent, key] of keys) {
      if (runtimes.has(key)) continue;
      const memory = memories.get(key) ?? {
        cache: new DocumentCache(store, bytes, onDocument, ownIdentityOf(settings, agent)),
        pageMemory: new PageMemory(Math.ceil(bytes * PAGE_MEMORY_SHARE)),
        resumePoints: new ResumePoints(),
      };
      memories.set(key, memory);
      const own = { ...settings, identity: identityOf(settings, agent) };
      runtimes.set(key, { ...shared, ...partsFor(own, identities.of(agent), memory) });
    }
    spending.configure(settings);
    return shared.forAgent({ uses: settings.use });
  }

  function partsFor(settings: Settings, identity: Identity, memory: TermsMemory): IdentityParts {
    const { cache, pageMemory, resumePoints } = memory;
    const { signer } = identity;
    const sendFor = (probe: string): Send<ScheduledOptions> => probeSender(send, probe, identity);
    const documents = new Documents({ settings, cache, urlResolver, sendFor, resumePoints, onLookup });
    const reporter = new Reporter({ settings, documents, transport, signer, outbox, reportSender, warn });
    const { cannotReport } = reporter;
    const gate = new Gate({ settings, documents, pageMemory, resumePoints, onDocument, cannotReport });
    const paidPages = new PaidPages(store, pageMemory, settings.identity.productToken);
    const recordProbe = probeRecorder(identity);
    const tokens = tokensByIdentity.get(identity) ?? new LicenceTokens(poster('token', identity));
    tokensByIdentity.set(identity, tokens);
    return { settings, signer, documents, gate, reporter, tokens, paidPages, resumePoints, recordProbe };
  }
  let current = runtimeFor(initial, initialSecrets);
  history.applyBounds();

  return {
    identities,
    history,
    outbox,
    ledger,
    reportSender,
    runtime: () => current,
    reconfigure(next) {
      const settings = withHubName(next);
      const secrets = readSecrets(settings, isLasting);
      identities.reconfigure(settings);
      transport.reconfigure(settings);
      // What is cached, failures too, came from one way of reaching sites.
      const isRerouted = !isDeepStrictEqual(current.settings.network, settings.network);
      if (isRerouted) {
        memories.clear();
        urlResolver.forgetFailures();
      }
      if (isRerouted || !isDeepStrictEqual(current.settings.cache, settings.cache)) pageCache.reset(settings);
      current = runtimeFor(settings, secrets);
      history.applyBounds();
    },
    async close() {
      await reportSender.stop();
      await scheduler.close();
      transport.close();
      outbox.close();
      await spending.close();
      await Promise.all([history.close(), pageCache.flush()]);
      await Promise.all([identities.close(), store.close()]);
    },
  };
}

/** The same for agents to which sites' terms say the same. */
function termsKeyOf(settings: Settings, agent: string | undefined): string {
  const { productToken, alsoObey } = identityOf(settings, agent);
  return JSON.stringify([ownIdentityOf(settings, agent), productToken, alsoObey]);
}

/** A command that decides a few URLs authenticates nobody, and so needs no password file. */
function readSecrets(settings: Settings, isLasting: boolean): ConfiguredSecrets {
  return {
    agents: new Agents(isLasting ? settings : { ...settings, agents: {} }),
    accounts: new Accounts(settings),
    serverCredentials: readServerCredentials(settings),
  };
}
