import { randomUUID } from 'node:crypto';
import type { IncomingMessage, ServerResponse } from 'node:http';
import type { AuditRecord } from '../audit/record.js';
import { Fields } from '../outbound/fields.js';
import { Presence } from '../outbound/presence.js';
import { CATALOGUE, type RefusalCode } from '../refusal/catalogue.js';
import { problemOf } from '../refusal/problem.js';
import type { Refusal } from '../refusal/refusal.js';

/** What the steps of a request learn, for its audit record. */
export interface Notes {
  url?: string;
  agent?: string;
  keyId?: string;
  observed?: RefusalCode;
  service?: true;
  licences?: string[];
  telemetryId?: string;
  waitedMs?: number;
  /** A request has gone to the site. */
  requested?: boolean;
}

const FAULTS: readonly RefusalCode[] = [
  'upstream-failed',
  'upstream-timeout',
  'redirect-loop',
  'internal-error',
];
const CLIENT_LEFT = 499;

/** One request from a client, and its one answer. */
export class Exchange {
  readonly id = randomUUID();
  readonly fields: Fields;
  readonly presence = new Presence();
  readonly notes: Notes = {};
  bytes = 0;
  /** Set when the connection has been handed over, by a 101 or by CONNECT. */
  handedOver: number | undefined;
  readonly #arrivedAt = Date.now();
  readonly #startedAt = performance.now();
  #refusal: Refusal | undefined;
  #isCut = false;

  constructor(
    readonly request: IncomingMessage,
    readonly response: ServerResponse,
  ) {
    this.fields = new Fields(request.rawHeaders);
  }

  /** Answers with a refusal; or, if an answer has begun, cuts it so that it cannot pass for whole. */
  refuse(refusal: Refusal): void {
    const { response, notes } = this;
    if (this.presence.ended || this.#refusal || response.writableEnded) return;
    this.#refusal = refusal;
    this.presence.end(refusal);
    if (response.headersSent || this.handedOver) return this.#cut();

    const { code, status, grounds } = refusal;
    const { title, proxyError } = CATALOGUE[code];
    const problem = problemOf(
      notes.requested ? refusal.with({ requested: true }) : refusal,
      notes.url,
      this.id,
    );
    const body = `${JSON.stringify(problem, undefined, 2)}\n`;
    const fields = [
      ...['Content-Type', 'application/problem+json', 'Content-Length', String(Buffer.byteLength(body))],
      ...['Goodguest-Id', this.id, 'Goodguest-Refusal', code, 'Cache-Control', 'no-store'],
      ...['Proxy-Status', `goodguest; error=${proxyError}; details="${code}"`],
    ];
    if (grounds.retryAfter !== undefined) fields.push('Retry-After', String(grounds.retryAfter));
    if (code === 'proxy-auth-required')
      fields.push('Proxy-Authenticate', 'Basic realm="goodguest", charset="UTF-8"');
    response.writeHead(status, title, fields).end(body);
    this.dropUpload();
  }

  /** What is left of an upload would keep the client from reading its answer, and from its next request. */
  dropUpload(): void {
    if (!this.request.complete) this.request.removeAllListeners('readable').resume();
  }

  /** Ends whatever is still under way for this request, and says what became of it. */
  close(): AuditRecord {
    const { request, response, notes, handedOver } = this;
    const refusal = this.#refusal;
    const isWhole = response.writableFinished || handedOver !== undefined;
    if (!response.writableFinished) this.presence.end();
    const isFault = refusal ? this.#isCut || FAULTS.includes(refusal.code) : !isWhole;
    return {
      time: new Date(this.#arrivedAt).toISOString(),
      id: this.id,
      method: request.method ?? '',
      url: notes.url ?? '',
      outcome: isFault ? 'failed' : refusal ? 'refused' : 'allowed',
      status: handedOver ?? (response.headersSent ? response.statusCode : CLIENT_LEFT),
      code: refusal?.code,
      detail: (refusal ?? (isWhole ? undefined : this.presence.ended))?.detail,
      rule: refusal?.grounds.rule,
      source: refusal?.grounds.source?.url,
      agent: notes.agent,
      keyId: notes.keyId,
      observed: notes.observed,
      service: notes.service,
      licences: notes.licences,
      telemetryId: notes.telemetryId,
      bytes: this.bytes,
      ms: Math.round((performance.now() - this.#startedAt) * 10) / 10,
      waitedMs: notes.waitedMs,
    };
  }

  #cut(): void {
    const { socket } = this.response;
    this.#isCut = true;
    // A plain close is how an HTTP/1.0 answer ends, so only a reset says "cut" to every client.
    if (socket && !socket.destroyed) socket.resetAndDestroy();
    else this.response.destroy();
  }
}
