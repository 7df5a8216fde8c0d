import { Cancellation } from '../concurrency/cancellation.js';
import { ACCEPTED_CODINGS, peekDecoded } from '../http/codings.js';
import type { HeaderList } from '../http/headers.js';
import type { HttpResponse } from '../http/message.js';
import type { Target } from '../http/target.js';
import { failureOf, UpstreamFailure } from '../refusal/failure.js';
import { Refusal } from '../refusal/refusal.js';
import type { Send } from './send.js';
import { startTimeLimit } from './time-limit.js';

export interface DownloadRequest {
  readonly target: Target;
  readonly headers: HeaderList;
  /** With a body, the request is a POST. */
  readonly body?: Buffer;
  readonly maxBytes: number;
  /** Read the body whatever the status. */
  readonly readsErrors?: boolean;
  /** For everything from connecting to the last byte, but not the proxy's own queues or the DNS lookup. */
  readonly timeoutMs: number;
}

export interface Download {
  readonly status: number;
  readonly headers: HeaderList;
  /** Decompressed. Empty unless the status is 2xx, or errors are read. */
  readonly body: Buffer;
  /** There was more than `maxBytes`. */
  readonly truncated: boolean;
  /** How much of `timeoutMs` it took. */
  readonly elapsedMs: number;
}

const TOO_SLOW = new UpstreamFailure('no complete answer came in time', true);

/** Fetches a small document for the proxy's own use. It follows no redirect. */
export async function download(send: Send, request: DownloadRequest): Promise<Download | Refusal> {
  const { target, body, maxBytes, timeoutMs } = request;
  const headers = request.headers.with('Accept-Encoding', ACCEPTED_CODINGS);
  const cancellation = new Cancellation();
  let stopTimer: (() => void) | undefined;
  let startedAt = 0;
  const onStart = (): void => {
    startedAt ||= performance.now();
    stopTimer ??= startTimeLimit(timeoutMs, () => cancellation.cancel(TOO_SLOW));
  };
  try {
    const method = body ? 'POST' : 'GET';
    const response = await send({ method, target, headers, body }, { kind: 'probe', cancellation, onStart });
    if (response instanceof Refusal) return response;
    const bytes = await readBody(
      response,
      response.status < 300 || request.readsErrors ? maxBytes : 0,
    ).finally(() => response.body.cancel());
    if (bytes instanceof Refusal) return bytes;
    return {
      status: response.status,
      headers: response.headers,
      body: bytes.subarray(0, maxBytes),
      truncated: bytes.length > maxBytes,
      elapsedMs: performance.now() - startedAt,
    };
  } catch (error) {
    return failureOf(error);
  } finally {
    stopTimer?.();
  }
}

/** One byte more than `maxBytes`, at most. */
async function readBody(response: HttpResponse, maxBytes: number): Promise<Buffer | Refusal> {
  const decoded = maxBytes > 0 ? peekDecoded(response, maxBytes + 1, { mustBeWhole: true }) : Buffer.alloc(0);
  if (decoded instanceof Refusal || Buffer.isBuffer(decoded)) return decoded;
  const chunks: Buffer[] = [];
  let length = 0;
  for await (const chunk of decoded) {
    chunks.push(chunk);
    if ((length += chunk.length) > maxBytes) break;
  }
  return Buffer.concat(chunks, Math.min(length, maxBytes + 1));
}
