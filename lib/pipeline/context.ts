import { randomUUID } from 'node:crypto';
import {
  type AuditRecord,
  type Mutable,
  RECORD_VERSION,
  recordedUrl,
  redactRecord,
} from '../audit/record.js';
import { Cancellation } from '../concurrency/cancellation.js';
import type { Settings } from '../config/schema.js';
import type { Agent } from '../routing/operator-rules.js';
import { WaitBudget } from '../pacing/wait-budget.js';
import type { Permit } from '../policy/rule.js';
import type { HttpRequest, HttpResponse, InterimResponse } from '../http/message.js';
import { redactText, redactUrl } from '../http/secrets.js';
import type { Protocol } from '../outbound/connection.js';
import type { Receipt } from '../outbound/send.js';
import type { Bill } from '../payment/bill.js';
import { quoteIn } from '../payment/quote.js';
import type { RefusalCode } from '../refusal/catalogue.js';
import { type Problem, problemOf } from '../refusal/problem.js';
import { Refusal } from '../refusal/refusal.js';
import { describeRule } from '../terms/robots/match.js';
import type { HeadShare } from './head-memory.js';

/** What an agent asks for. `target` is the URL as it spelled it, which is what it resolves a redirect against. */
export interface AgentRequest extends HttpRequest {
  readonly agent: Agent;
  /** For a WebSocket. */
  readonly protocol?: Protocol;
  readonly onInterim?: (response: InterimResponse) => void;
}

/** A response that has been judged, with the headers that the agent gets. */
export interface AgentResponse extends HttpResponse {
  /** How long its body may be silent. */
  readonly idleSeconds: number;
}

/** What the phases learn for the audit record. Nothing else reads it. */
export type Trace = Partial<Mutable<AuditRecord>>;

/** How a request ended, as its front end saw it. */
export interface Ending {
  /** Absent if the client left before any answer. */
  readonly status: number | undefined;
  readonly refusal: Refusal | undefined;
  /** The client got all of its response, or all of its refusal. */
  readonly isWhole: boolean;
  /** A refusal came after the response had begun. */
  readonly isCut?: boolean;
  readonly bytes: number;
}

const FAULTS: readonly RefusalCode[] = [
  'upstream-failed',
  'upstream-timeout',
  'redirect-loop',
  'not-cached',
  'internal-error',
];
const CLIENT_LEFT_STATUS = 499;
export const CLIENT_LEFT = new Refusal('upstream-failed', 'The client left before the answer was complete.');

/** The state of one request, from its arrival to its audit record. Each front end makes one for each request. */
export class Context {
  readonly id = randomUUID();
  readonly cancellation = new Cancellation();
  readonly wait: WaitBudget;
  readonly trace: Trace = {};
  /** The URL really requested, or that would have been. */
  url: string | undefined;
  /** Present once the request has needed credentials. */
  bill: Bill | undefined;
  /** Present once a page's head has been read as it arrived. */
  headShare: HeadShare | undefined;
  /** One for each attempt, from before it is sent: a client that leaves has its record made at once. */
  readonly sends: { readonly receipt: Receipt; readonly account?: string }[] = [];
  readonly #services: readonly string[];
  readonly #warn: (line: string) => void;
  readonly #arrivedAt = Date.now();
  readonly #startedAt = performance.now();

  constructor(
    { settings, warn }: { readonly settings: Settings; readonly warn: (line: string) => void },
    readonly method: string,
  ) {
    this.wait = new WaitBudget(settings.pacing.maxWaitSeconds);
    this.#services = settings.services;
    this.#warn = warn;
  }

  /** Whether any attempt has reached the site. */
  get isSent(): boolean {
    return this.sends.some(({ receipt }) => receipt.isSent);
  }

  /** The refusal for whatever stopped the request. An exception is the proxy's own fault, and is logged. */
  refusalFor(cause: unknown): Refusal {
    if (cause instanceof Refusal) return cause;
    this.#warn(`Request ${this.id} met a fault: ${cause instanceof Error ? cause.stack : String(cause)}`);
    return new Refusal('internal-error', 'The proxy met a fault of its own.');
  }

  /** Notes why the page is allowed. A later refusal puts its own rule and documents in the record instead. */
  tracePermit({ access, terms }: Permit): void {
    this.trace.rule = access && describeRule(access.rule);
    this.trace.terms = terms;
  }

  /** Agents log refusals and show them to models, so no URL in one keeps its secrets. */
  problemOf({ code, detail, grounds }: Refusal): Problem {
    const { source, reading, requested } = grounds;
    // A spread that adds fields would cost about 4 µs here.
    const redacted = new Refusal(
      code,
      redactText(detail),
      Object.assign({}, grounds, {
        requested: this.isSent || requested,
        source: source && { ...source, url: redactUrl(source.url) },
        reading: reading && { ...reading, path: redactUrl(reading.path) },
      }),
    );
    return problemOf(redacted, this.url && recordedUrl(this.url, this.#services), this.id);
  }

  recordOf({ status, refusal, isWhole, isCut, bytes }: Ending): AuditRecord {
    const isFault = refusal ? isCut || FAULTS.includes(refusal.code) : !isWhole;
    const { trace } = this;
    const sent = this.sends.findLast(({ receipt }) => receipt.isSent);
    // Field by field, so that every line has one order, and every record one shape.
    const record: AuditRecord = {
      version: RECORD_VERSION,
      time: new Date(this.#arrivedAt).toISOString(),
      id: this.id,
      method: this.method,
      url: this.url ?? '',
      outcome: isFault ? 'failed' : refusal ? 'refused' : 'allowed',
      status: status ?? CLIENT_LEFT_STATUS,
      code: refusal?.code,
      detail: (refusal ?? (isWhole ? undefined : CLIENT_LEFT))?.detail,
      rule: refusal && !isFault ? refusal.grounds.rule : trace.rule,
      fix: refusal?.grounds.fix,
      source: refusal?.grounds.source?.url,
      agent: trace.agent,
      uses: trace.uses,
      productToken: trace.productToken,
      keyId: sent?.receipt.identity?.keyId,
      nonce: sent?.receipt.identity?.nonce,
      observed: trace.observed,
      service: trace.service,
      licences: trace.licences,
      standards: trace.standards,
      statements: trace.statements?.length ? trace.statements : undefined,
      attribution: trace.attribution,
      telemetryId: trace.telemetryId,
      cache: trace.cache,
      revalidated: trace.revalidated,
      account: sent?.account,
      payment: trace.payment ?? (refusal && quoteIn(refusal)),
      paid: this.bill?.total,
      bytes,
      sha256: trace.sha256,
      ms: Math.round((performance.now() - this.#startedAt) * 10) / 10,
      waitedMs: trace.waitedMs,
      terms: refusal?.terms ?? trace.terms,
    };
    return redactRecord(record, this.#services);
  }
}
