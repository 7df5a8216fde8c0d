import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import type { DocumentKind } from './audit/metrics.js';
import type { Address } from './config/hosts.js';
import type { Settings } from './config/schema.js';
import { RateLimits } from './gate/admit/rate-limits.js';
import { DocumentCache } from './gate/documents/cache.js';
import { Documents } from './gate/documents/documents.js';
import { Gate } from './gate/gate.js';
import { Locator } from './gate/locate/locator.js';
import { TlsMarks } from './gate/locate/tls-marks.js';
import { Pacer } from './gate/pacing/pacer.js';
import { PageMemory } from './gate/page-memory.js';
import { type Identity, openIdentity, withHubName } from './identity/identity.js';
import { Outbound } from './outbound/outbound.js';
import { Agents } from './proxy/agents.js';
import { Convoy } from './proxy/convoy.js';
import type { Visitor } from './proxy/visitor.js';
import { Bookmarks } from './gate/pacing/bookmarks.js';
import { openStore } from './store/open.js';
import { Courier, type Post } from './telemetry/courier.js';
import { Outbox } from './telemetry/outbox.js';
import { Reporter } from './telemetry/reporter.js';

export interface Surroundings {
  /** Where the identity listener is, or would be. */
  readonly listenerUrl: string;
  /** The proxy's own listeners, which no request may reach. */
  readonly listeners: readonly Address[];
  /** False for a command that decides a few URLs and ends. */
  readonly isLasting: boolean;
  readonly warn: (line: string) => void;
  readonly onLookup?: (kind: DocumentKind, wasFresh: boolean) => void;
}

/** The whole proxy but its listeners. */
export interface Assembly {
  readonly identity: Identity;
  readonly outbox: Outbox;
  readonly courier: Courier;
  /** The one for the settings now in force. */
  readonly visitor: () => Visitor;
  /** Throws a UsageError, and changes nothing, if the settings cannot be used. */
  reconfigure(settings: Settings): void;
  close(): Promise<void>;
}

const PAGE_MEMORY_SHARE = 1 / 8;

/** Wires everything together. What is learnt about sites outlives a change of settings; the rest is made anew. */
export async function assemble(given: Settings, surroundings: Surroundings): Promise<Assembly> {
  const { listenerUrl, listeners, isLasting, warn, onLookup } = surroundings;
  const initial = withHubName(given);
  const initialAgents = new Agents(isLasting ? initial : { ...initial, agents: {} });
  const identity = await openIdentity(initial, { listenerUrl, warn, watch: isLasting });
  const store = await openStore(initial, warn).catch(async (error: unknown) => {
    await identity.close();
    throw error;
  });
  const { signer } = identity;
  const marks = new TlsMarks(store);
  const pacer = new Pacer(store);
  const rates = new RateLimits();
  const outbox = new Outbox(join(initial.stateDir, 'outbox.db'), initial.limits.outboxReports, warn);
  const post: Post = (request) =>
    current.outbound.download({ ...request, timeoutMs: current.settings.limits.probeSeconds * 1000 });
  const courier = new Courier(outbox, post, warn);

  const cacheBytes = initial.limits.cacheMemoryMegabytes * 2 ** 20;
  let cache = new DocumentCache(store, cacheBytes);
  let pages = new PageMemory(cacheBytes * PAGE_MEMORY_SHARE);

  function visitorFor(settings: Settings, agents: Agents): Visitor {
    const outbound = new Outbound(settings, {
      signer,
      home: () => ({ listeners, hubUrl: identity.hubUrl }),
      onSecureAnswer: (origin, fields) => marks.worked(origin, fields),
    });
    const locator = new Locator(settings, marks, outbound);
    const documents = new Documents({ settings, cache, locator, pacer, outbound, onLookup });
    const reporter = new Reporter({ settings, documents, outbound, signer, outbox, courier });
    const gate = new Gate({
      settings,
      documents,
      locator,
      pacer,
      rates,
      pages,
      cannotReport: reporter.cannotReport,
    });
    return {
      settings,
      agents,
      gate,
      marks,
      pacer,
      outbound,
      signer,
      reporter,
      convoy: new Convoy(),
      detours: new Bookmarks(),
    };
  }
  let current = visitorFor(initial, initialAgents);

  return {
    identity,
    outbox,
    courier,
    visitor: () => current,
    reconfigure(next) {
      const settings = withHubName(next);
      const agents = new Agents(settings);
      identity.reconfigure(settings);
      current.outbound.retire();
      if (!seesTheSame(current.settings, settings)) {
        cache = new DocumentCache(store, cacheBytes);
        pages = new PageMemory(cacheBytes * PAGE_MEMORY_SHARE);
      }
      current = visitorFor(settings, agents);
    },
    async close() {
      await courier.stop();
      pacer.close();
      current.outbound.close();
      outbox.close();
      await Promise.all([identity.close(), store.close()]);
    },
  };
}

/** Terms are read for one name, and what could not be reached may be reachable another way. */
function seesTheSame(before: Settings, after: Settings): boolean {
  return (
    before.identity.productToken === after.identity.productToken &&
    isDeepStrictEqual(before.network, after.network)
  );
}
