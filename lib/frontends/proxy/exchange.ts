import { type IncomingMessage, type ServerResponse, STATUS_CODES } from 'node:http';
import { Socket } from 'node:net';
import type { AuditRecord } from '../../audit/record.js';
import { HeaderList } from '../../http/headers.js';
import { isFromShim } from '../../http/message.js';
import { type AgentResponse, CLIENT_LEFT, Context } from '../../pipeline/context.js';
import { urlField } from '../../pipeline/headers.js';
import { takesCutBody } from '../../pipeline/present.js';
import type { Runtime } from '../../pipeline/runtime.js';
import { CATALOGUE } from '../../refusal/catalogue.js';
import { forTerminal } from '../../refusal/escape.js';
import type { Problem } from '../../refusal/problem.js';
import type { Refusal } from '../../refusal/refusal.js';
import { problemLines } from '../../refusal/terminal.js';

const REASON_PHRASE = /^[\t\x20-\x7e]{1,200}$/;
/** How long a client may go on uploading after its last response. */
const LINGER_MS = 30_000;

/** One request on a client's connection, and the writing of its one response. */
export class Exchange {
  readonly headers: HeaderList;
  readonly context: Context;
  /** Set when the connection has been handed over, by a 101 or by CONNECT. */
  handedOver: number | undefined;
  /** Shims ask the proxy to describe itself before each command, which is no part of an agent's history. */
  isRecorded = true;
  #bytes = 0;
  #refusal: Refusal | undefined;
  #isCut = false;

  constructor(
    readonly runtime: Runtime,
    readonly request: IncomingMessage,
    readonly response: ServerResponse,
  ) {
    this.headers = new HeaderList(request.rawHeaders);
    this.context = new Context(runtime, request.method ?? '');
  }

  /** Passes a site's response to the client, at the pace at which the client reads. */
  respond({ status, reason, headers, body, idleSeconds }: AgentResponse): void {
    const { request, response, context } = this;
    if (context.cancellation.reason) return body.cancel();
    // While nothing has been sent, a broken body can still be answered with its cause.
    if (body.failure && !(body.hasBegun && takesCutBody(this.headers)))
      return this.refuse(context.refusalFor(body.failure));
    this.#linger();
    response.writeHead(
      status,
      REASON_PHRASE.test(reason) ? reason : (STATUS_CODES[status] ?? ''),
      headers.raw as string[],
    );
    const whole = body.take();
    if (whole) {
      this.#bytes = whole.length;
      response.end(whole);
    } else {
      // An empty write sends the head, byte for byte, to a client that waits for it before any body.
      if (!body.hasBegun) response.write(Buffer.alloc(0));
      // A little over the limit for a site, so that a site that stalls is named as the cause.
      response.setTimeout((idleSeconds + 2) * 1000).on('drain', () => body.resume());
      body.pipe({
        write: (chunk) => {
          this.#bytes += chunk.length;
          return response.write(chunk);
        },
        end: (failure) => (failure ? this.refuse(context.refusalFor(failure)) : response.end()),
      });
    }
    // A site may answer before it has read all of an upload.
    if (!request.complete) response.once('finish', () => this.#dropUpload());
  }

  /** Answers with a refusal; or, if a response has begun, cuts it so that it cannot pass for whole. */
  refuse(refusal: Refusal): void {
    const { response, context } = this;
    if (context.cancellation.reason || response.writableEnded) return;
    this.#refusal = refusal;
    context.cancellation.cancel(refusal);
    if (response.headersSent || this.handedOver) return this.#cut();

    const { code, status, grounds } = refusal;
    const problem = context.problemOf(refusal);
    const [type, body] = this.#contentOf(problem);
    const headers = [
      ...['Content-Type', type, 'Content-Length', String(Buffer.byteLength(body))],
      ...['Goodguest-Id', context.id, 'Goodguest-Refusal', code, 'Cache-Control', 'no-store'],
      ...['Proxy-Status', `goodguest; error=${CATALOGUE[code].proxyError}; details="${code}"`],
    ];
    if (grounds.retryAfter !== undefined) headers.push('Retry-After', String(grounds.retryAfter));
    // The curl shim reads `%{url_effective}` from this field.
    if (context.url && isFromShim(this.headers)) headers.push('Goodguest-Url', urlField(context.url));
    if (problem.url) headers.push('Goodguest-Refused-Url', urlField(problem.url));
    if (grounds.fix) headers.push('Goodguest-Fix', grounds.fix);
    if (problem.requested) headers.push('Goodguest-Requested', 'true');
    if (code === 'proxy-auth-required')
      headers.push('Proxy-Authenticate', 'Basic realm="goodguest", charset="UTF-8"');
    this.#linger();
    response.writeHead(status, problem.title, headers).end(body);
    this.#dropUpload();
  }

  /** Cancels whatever is still in flight for this request, and says what became of it. */
  close(): AuditRecord {
    const { response, context, handedOver } = this;
    if (!response.writableFinished) context.cancellation.cancel(CLIENT_LEFT);
    return context.recordOf({
      status: handedOver ?? (response.headersSent ? response.statusCode : undefined),
      refusal: this.#refusal,
      isWhole: response.writableFinished || handedOver !== undefined,
      isCut: this.#isCut,
      bytes: this.#bytes,
    });
  }

  #contentOf(problem: Problem): [type: string, body: string] {
    const { runtime, headers } = this;
    if (!runtime.settings.refusalBodies && !headers.has('goodguest-explain')) return ['text/plain', ''];
    // git shows a body only if it is plain text.
    return headers.first('user-agent')?.startsWith('git/')
      ? ['text/plain; charset=utf-8', `${problemLines(problem).map(forTerminal).join('\n')}\n`]
      : ['application/problem+json', `${JSON.stringify(problem, undefined, 2)}\n`];
  }

  /** What is left of an upload would keep the client from reading its response, and from its next request. */
  #dropUpload(): void {
    if (!this.request.complete) this.request.removeAllListeners('readable').resume();
  }

  /**
   * RFC 9112 §9.6. Node closes a connection as soon as its last response is written. In the middle of an
   * upload that is a reset, and a client that reads only after it has written would lose the response.
   */
  #linger(): void {
    const { request } = this;
    if (request.complete) return;
    const { socket } = request;
    socket.destroySoon = () => {
      if (request.complete) return Socket.prototype.destroySoon.call(socket);
      const timer = setTimeout(() => socket.destroy(), LINGER_MS).unref();
      socket.once('close', () => clearTimeout(timer)).end();
    };
  }

  #cut(): void {
    const { socket } = this.response;
    this.#isCut = true;
    if (!socket || socket.destroyed) this.response.destroy();
    // A reset drops what is not yet sent. In HTTP/1.1, the missing length or last chunk shows the cut.
    else if (takesCutBody(this.headers) && this.request.httpVersion === '1.1') socket.destroySoon();
    // A plain close is how an HTTP/1.0 response ends, so only a reset says "cut" to every client.
    else socket.resetAndDestroy();
  }
}
