import { withLabel } from '../audit/record.js';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import type { DocumentKind } from '../audit/metrics.js';
import { PageCache } from '../cache/page-cache.js';
import { type CachedOptions, type CachedResponse, withCache } from '../cache/with-cache.js';
import type { Address } from '../config/hosts.js';
import type { Settings } from '../config/schema.js';
import { isService } from '../config/services.js';
import { DocumentCache, storedBytes } from '../documents/cache.js';
import { Documents } from '../documents/documents.js';
import { Gate } from '../policy/gate.js';
import { UrlResolver } from '../routing/url-resolver.js';
import { ResumePoints } from '../pacing/resume-points.js';
import { type ScheduledOptions, Scheduler, withScheduler } from '../pacing/scheduler.js';
import { PageMemory } from '../policy/page-memory.js';
import { RateLimits } from '../routing/rate-limits.js';
import { HstsStore } from '../routing/hsts-store.js';
import { History } from '../history/history.js';
import { type Identity, openIdentity, withHubName } from '../identity/identity.js';
import { download } from '../outbound/download.js';
import { type Send, withStaleRetry } from '../outbound/send.js';
import type { Signer } from '../outbound/signer.js';
import { Transport, UNSIGNED } from '../outbound/transport.js';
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

/** What is read from the files that the settings name. It is read first, so that a failure changes nothing. */
interface ConfiguredSecrets {
  readonly agents: Agents;
  readonly accounts: Accounts;
  /** The `Authorization` header for each licence server. */
  readonly serverCredentials: ReadonlyMap<string, string>;
}

/** All that a request needs, under one reading of the settings. A request keeps the one that it began with. */
export interface Runtime extends ConfiguredSecrets {
  readonly settings: Settings;
  readonly store: Store;
  readonly tokens: LicenceTokens;
  readonly spending: Spending;
  readonly paidPages: PaidPages;
  readonly pageCache: PageCache;
  readonly rateLimits: RateLimits;
  readonly scheduler: Scheduler;
  readonly urlResolver: UrlResolver;
  readonly hsts: HstsStore;
  readonly documents: Documents;
  readonly gate: Gate;
  readonly reporter: Reporter;
  readonly resumePoints: ResumePoints;
  readonly headMemory: HeadMemory;
  readonly signer: Signer;
  readonly transport: Transport;
  readonly sendPage: Send<PageOptions & CachedOptions, PageResponse & CachedResponse>;
  readonly sendService: Send<ScheduledOptions>;
  readonly recordProbe: RecordProbe;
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
  readonly identity: Identity;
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
  const identity = await openIdentity(initial, { listenerUrl, warn, watch: isLasting });
  const store = await openStore(initial, warn).catch(async (error: unknown) => {
    await identity.close();
    throw error;
  });
  const { signer } = identity;
  const limits = (): Settings['limits'] => current.settings.limits;

  const history = new History({
    stateDir: initial.stateDir,
    bounds: () => current.settings.audit,
    recover: (document) => storedBytes(store, document),
    warn,
  });
  const recordProbe: RecordProbe = (record) =>
    history.record(record, JSON.stringify(withLabel(record, label)));
  const onDocument = history.keepDocument.bind(history);

  const hsts = new HstsStore(store);
  const scheduler = new Scheduler(store, limits);
  const probeSender = (send: Send, probe: string): Send<ScheduledOptions> =>
    withStaleRetry(withScheduler(withProbeRecords(send, probe, recordProbe), scheduler));
  const transport = new Transport(initial, {
    signer: {
      blocked: () => signer.blocked(),
      // A site may keep a document at a service, where the bot's name and key must never appear.
      identify: (request, isPrivate) =>
        isService(current.settings.services, request.target.origin)
          ? UNSIGNED
          : signer.identify(request, isPrivate),
    },
    ownAddresses: () => ({ listeners, hubUrl: identity.hubUrl }),
    onSecureResponse: (origin, headers) => hsts.worked(origin, headers),
    aroundIssuers: (send) => probeSender(send, 'issuer'),
  });
  const urlResolver = new UrlResolver(() => current.settings, hsts, transport);
  const send = options.send ?? transport.send;
  const resumePoints = new ResumePoints();

  const outbox = new Outbox(join(initial.stateDir, 'outbox.db'), initial.limits.outboxReports, warn);
  const sendFor = (probe: string): Send<ScheduledOptions> => probeSender(send, probe);
  const poster =
    (probe: string): Post =>
    (request) =>
      download(sendFor(probe), { ...request, timeoutMs: limits().probeSeconds * 1000 });
  const reportSender = new ReportSender(outbox, poster('report'), warn);
  const ledger = new Ledger(initial.stateDir);
  const spending = new Spending(ledger, store, warn);

  const tokens = new LicenceTokens(poster('token'));
  const [rateLimits, headMemory] = [new RateLimits(store), new HeadMemory()];
  const sendService = withStaleRetry(withScheduler(send, scheduler));
  const network = { signer, transport, scheduler, urlResolver, hsts, sendService };
  const lasting = { ...network, store, tokens, spending, rateLimits, headMemory, resumePoints, recordProbe };

  const cacheBytes = initial.limits.cacheMemoryMegabytes * 2 ** 20;
  let cache = new DocumentCache(store, cacheBytes, onDocument);
  let pageMemory = new PageMemory(cacheBytes * PAGE_MEMORY_SHARE);
  const pageCache = new PageCache(initial, store, {
    mayReach: async (origin) => !((await transport.route(origin)) instanceof Refusal),
    warn,
  });
  const sendPage = withCache(withPageTurns(send, scheduler), pageCache);

  function runtimeFor(settings: Settings, secrets: ConfiguredSecrets): Runtime {
    const documents = new Documents({ settings, cache, urlResolver, sendFor, resumePoints, onLookup });
    const reporter = new Reporter({ settings, documents, transport, signer, outbox, reportSender, warn });
    const { cannotReport } = reporter;
    const gate = new Gate({ settings, documents, pageMemory, resumePoints, cannotReport });
    spending.configure(settings);
    const paidPages = new PaidPages(store, pageMemory, settings.identity.productToken);
    return {
      ...lasting,
      ...secrets,
      pageCache,
      sendPage,
      settings,
      documents,
      gate,
      reporter,
      paidPages,
      warn,
    };
  }
  let current = runtimeFor(initial, initialSecrets);
  history.applyBounds();

  return {
    identity,
    history,
    outbox,
    ledger,
    reportSender,
    runtime: () => current,
    reconfigure(next) {
      const settings = withHubName(next);
      const secrets = readSecrets(settings, isLasting);
      identity.reconfigure(settings);
      transport.reconfigure(settings);
      const keepsTerms = readsTermsAlike(current.settings, settings);
      if (!keepsTerms) {
        cache = new DocumentCache(store, cacheBytes, onDocument);
        pageMemory = new PageMemory(cacheBytes * PAGE_MEMORY_SHARE);
        urlResolver.forgetFailures();
      }
      if (!keepsTerms || !isDeepStrictEqual(current.settings.cache, settings.cache))
        pageCache.reset(settings);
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
      await Promise.all([identity.close(), store.close()]);
    },
  };
}

/** A command that decides a few URLs authenticates nobody, and so needs no password file. */
function readSecrets(settings: Settings, isLasting: boolean): ConfiguredSecrets {
  return {
    agents: new Agents(isLasting ? settings : { ...settings, agents: {} }),
    accounts: new Accounts(settings),
    serverCredentials: readServerCredentials(settings),
  };
}

/** Cached terms were read for one product token, and cached failures came from one way of reaching sites. */
function readsTermsAlike(before: Settings, after: Settings): boolean {
  return (
    before.identity.productToken === after.identity.productToken &&
    isDeepStrictEqual(before.network, after.network)
  );
}
