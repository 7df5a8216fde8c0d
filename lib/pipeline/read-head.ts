import { setImmediate as yieldToOthers } from 'node:timers/promises';
import type { Cancellation } from '../concurrency/cancellation.js';
import type { Settings } from '../config/schema.js';
import { decode, decoderWindowBytes } from '../http/codings.js';
import type { HttpResponse } from '../http/message.js';
import { failureOf, UpstreamFailure } from '../refusal/failure.js';
import { Refusal } from '../refusal/refusal.js';
import type { HeadReader } from '../terms/page/head.js';
import { type HeadShare, SMALL_HEAD_BYTES } from './head-memory.js';

interface ReadHeadOptions {
  readonly limits: Settings['limits'];
  readonly share: HeadShare;
  readonly cancellation: Cancellation;
}

const SILENT = new UpstreamFailure("it fell silent within the page's <head>, which may hold its terms", true);

/** How long content is held, in all, in case a head follows it. The body may be a live stream. */
const MAX_CONTENT_WAIT_MS = 1500;

/** `why` completes "The page's head …". */
export function refuseHead(why: string): Refusal {
  return new Refusal('terms-unreadable', `The page's <head> ${why}, so its terms are unknown.`, {
    remedy: 'Use another source. The site may forbid this use, and the proxy does not guess.',
  });
}

/**
 * Gives the start of a body to `reader`, and uses none of it up. Resolves to a refusal if a head could not be
 * read to its end. What the body then holds still counts against `share`.
 */
export async function readHead(
  { headers, body }: HttpResponse,
  reader: HeadReader,
  { limits, share, cancellation }: ReadHeadOptions,
): Promise<Refusal | undefined> {
  if (body.whole?.length === 0) return undefined;
  let heldBytes = 0;
  const makeRoom = async (windowBytes: number): Promise<void> => {
    await share.resize(Math.max(heldBytes, reader.bytesRead, windowBytes));
    // eslint-disable-next-line @typescript-eslint/only-throw-error -- an iterator has no other way to say it
    if (cancellation.reason) throw cancellation.reason;
  };

  let windowBytes: number | undefined;
  async function* received(): AsyncGenerator<Buffer> {
    for await (const chunk of withTimeLimits(body.peek(), reader, limits)) {
      heldBytes += chunk.length;
      await makeRoom((windowBytes ??= decoderWindowBytes(headers, chunk)));
      yield chunk;
      if (heldBytes > limits.pageHeadBytes) return reader.stopAtLimit();
      // While the site is waited for, a decoder has filled no more of its window than it has put out.
      if (windowBytes > 0) await makeRoom(0);
    }
  }

  let failure: Refusal | undefined;
  try {
    const decoded = decode(headers, received(), limits.pageHeadBytes);
    if (decoded instanceof Refusal) failure = refuseHead(`cannot be read, since ${decoded.cause}`);
    else
      for await (const chunk of decoded) {
        if (reader.write(chunk)) break;
        if (reader.bytesRead <= SMALL_HEAD_BYTES) continue;
        await makeRoom(windowBytes ?? 0);
        // A page from the cache arrives without a pause, and would hold up every other request.
        await yieldToOthers();
      }
  } catch (error) {
    failure = failureOf(error);
  } finally {
    void share.resize(heldBytes);
  }
  return cancellation.reason ?? (reader.isInHead ? failure : undefined);
}

/** Throws `SILENT` if the site keeps `reader` waiting too long. Time spent on anything else does not count. */
async function* withTimeLimits(
  chunks: AsyncIterator<Buffer>,
  reader: HeadReader,
  { firstByteSeconds, pageHeadSeconds }: Settings['limits'],
): AsyncGenerator<Buffer> {
  for (let outsideHeadMs = 0; ;) {
    const { isInHead, hasContent, bytesRead } = reader;
    // Some sites send their header fields first, and only then make the page.
    const silenceMs = (bytesRead > 0 ? pageHeadSeconds : firstByteSeconds) * 1000;
    const patienceMs = hasContent ? MAX_CONTENT_WAIT_MS : pageHeadSeconds * 1000;
    const startedAt = performance.now();
    const next = await within(
      Math.min(silenceMs, isInHead ? Infinity : patienceMs - outsideHeadMs),
      chunks.next(),
    );
    if (!isInHead) outsideHeadMs += performance.now() - startedAt;
    if (next.done) return;
    yield next.value;
  }
}

function within<T>(ms: number, work: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    // Timers run before sockets are read, so a busy proxy would take its own delay for the site's.
    const timer = setTimeout(() => setImmediate(reject, SILENT), Math.max(0, ms));
    void work.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}
