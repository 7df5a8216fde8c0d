import type { ClientHttp2Session, ClientHttp2Stream, IncomingHttpStatusHeader } from 'node:http2';
import { pipeline } from 'node:stream';
import { Body, type BodyFailure } from '../http/body.js';
import { HeaderList } from '../http/headers.js';
import { classifyError, CONNECTION_BROKEN, NO_ANSWER, STALLED } from '../refusal/failure.js';
import {
  Connection,
  KEEP_ALIVE_MS,
  type Progress,
  type ResponseListener,
  type WireRequest,
} from './connection.js';
import { CUT_SHORT, ENDLESS_INTERIM, MAX_INTERIM_BYTES } from './lenient-parser/parser.js';

/** How far a site may send ahead of the reader. The protocol's own 64 KiB would be slow from a far site. */
const WINDOW_BYTES = 256 * 1024;
/** RFC 9113 §6.5.2 counts this much for each field, beside its name and value. */
const FIELD_OVERHEAD = 32;

/**
 * HTTP/2, for a site that has nothing else. It uses Node's own client, since undici's fails a response in
 * flight when the site sends GOAWAY, takes a reset stream for a whole one, and garbles bytes beyond ASCII.
 */
export class Http2Connection extends Connection {
  progress: Progress = 'unsent';
  readonly #session = this.#connect();
  #idleTimer = this.#closeWhenIdle();

  get isOpen(): boolean {
    return !this.#session.closed && !this.#session.destroyed && !this.socket.destroyed;
  }

  send(request: WireRequest, listener: ResponseListener): void {
    this.progress = 'unsent';
    if (!this.isOpen) {
      listener.onDone();
      return listener.onResponse(CONNECTION_BROKEN);
    }
    const { body: upload } = request;
    const stream = this.#session.request(fieldsOf(request), { endStream: !upload });
    clearTimeout(this.#idleTimer);
    this.progress = 'sent';
    listener.onSent();
    this.#receive(stream, request, listener);
    // A failure reaches `#receive` as the stream's own.
    if (typeof upload === 'function') pipeline(upload(), stream, () => {});
    else if (upload) stream.end(upload);
  }

  #receive(
    stream: ClientHttp2Stream,
    { firstByteMs, idleMs }: WireRequest,
    listener: ResponseListener,
  ): void {
    let [hasResponse, isWhole, isDone] = [false, false, false];
    let interimBytes = 0;
    const body = new Body({
      resume: () => stream.resume().setTimeout(idleMs),
      abort: () => finish(CUT_SHORT),
    });
    const finish = (failure?: BodyFailure): void => {
      if (isDone) return;
      isDone = true;
      // Node would end an unfinished upload in good order if only its stream were closed.
      if (failure || !stream.writableFinished || stream.aborted) this.socket.destroy();
      else this.#idleTimer = this.#closeWhenIdle();
      listener.onDone();
      if (hasResponse) body.end(failure);
      else listener.onResponse(failure ?? CONNECTION_BROKEN);
    };

    stream.on('headers', (fields: IncomingHttpStatusHeader, _flags: number, raw: string[]) => {
      const status = fields[':status'] ?? 0;
      this.progress = 'answered';
      if ((interimBytes += raw.join().length + FIELD_OVERHEAD) > MAX_INTERIM_BYTES) finish(ENDLESS_INTERIM);
      if (isDone || hasResponse) return;
      if (status === 102) stream.setTimeout(firstByteMs);
      listener.onInterim?.({ status, headers: headersOf(raw) });
    });
    stream.on('response', (fields: IncomingHttpStatusHeader, _flags: number, raw: string[]) => {
      if (isDone) return;
      this.progress = 'answered';
      hasResponse = true;
      stream.setTimeout(idleMs);
      // HTTP/2 marks the end of every body. In HTTP/1.1's terms that is chunking, unless a length is stated.
      const headers = headersOf('content-length' in fields ? raw : [...raw, 'transfer-encoding', 'chunked']);
      listener.onResponse({ status: fields[':status'] ?? 0, reason: '', headers, body });
    });
    stream.on('data', (chunk: Buffer) => isDone || body.push(chunk) || stream.pause());
    onEndStream(stream, () => {
      isWhole = true;
      // Node discards what is unread when the connection closes.
      while (stream.readableLength > 0) stream.read();
      stream.resume();
    });
    const onOver = (error?: NodeJS.ErrnoException): void => {
      if (isWhole) finish();
      else if (error && !error.code?.startsWith('ERR_HTTP2_')) finish(classifyError(error));
      else finish(hasResponse ? CUT_SHORT : CONNECTION_BROKEN);
    };
    stream.on('end', onOver).on('error', onOver).on('close', onOver);
    stream.setTimeout(firstByteMs);
    stream.on('timeout', () => {
      const awaitsClient = hasResponse
        ? stream.isPaused()
        : !stream.writableEnded && !stream.writableNeedDrain;
      if (!awaitsClient) finish(hasResponse ? STALLED : NO_ANSWER);
    });
  }

  #connect(): ClientHttp2Session {
    const session = process.getBuiltinModule('node:http2').connect(this.origin.href, {
      createConnection: () => this.socket,
      maxHeaderListPairs: Math.ceil(this.maxHeadBytes / FIELD_OVERHEAD),
      settings: { enablePush: false, initialWindowSize: WINDOW_BYTES, maxHeaderListSize: this.maxHeadBytes },
    });
    session.on('connect', () => session.destroyed || session.setLocalWindowSize(WINDOW_BYTES));
    // The stream in flight, if there is one, hears of the error too.
    return session.on('error', () => {});
  }

  #closeWhenIdle(): NodeJS.Timeout {
    return setTimeout(() => this.socket.destroy(), KEEP_ALIVE_MS).unref();
  }
}

/**
 * Calls `listener` when the site marks the end of its response. Node emits `end` also for a stream that was
 * reset with NO_ERROR or CANCEL. The only difference is that it has then closed the stream before it ends it.
 */
function onEndStream(stream: ClientHttp2Stream, listener: () => void): void {
  const push = stream.push.bind(stream);
  stream.push = (chunk) => {
    const hasRoom = push(chunk);
    if (chunk === null && !stream.closed) listener();
    return hasRoom;
  };
}

/** RFC 9113 §8.3.1. */
function fieldsOf({ method, target, headers, body }: WireRequest): Record<string, string> {
  const fields = new Map([
    [':method', method],
    [':scheme', 'https'],
    [':authority', target.origin.authority],
    [':path', target.path],
  ]);
  headers.without('host').forEach((name, value) => {
    const before = fields.get(name);
    fields.set(name, before === undefined ? value : `${before}${name === 'cookie' ? ';' : ','} ${value}`);
  });
  if (Buffer.isBuffer(body)) fields.set('content-length', String(body.length));
  return Object.fromEntries(fields);
}

function headersOf(raw: string[]): HeaderList {
  return new HeaderList(raw).without(':status');
}
