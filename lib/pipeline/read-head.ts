import type { Settings } from '../config/schema.js';
import { Body, type BodyFailure } from '../http/body.js';
import { peekDecoded } from '../http/codings.js';
import type { HttpResponse } from '../http/message.js';
import { failureOf, UpstreamFailure } from '../refusal/failure.js';
import { Refusal } from '../refusal/refusal.js';
import type { HeadReader } from '../terms/page/head.js';
import { type HeadShare, SMALL_HEAD_BYTES } from './head-memory.js';

const SILENT = new UpstreamFailure("it fell silent within the page's <head>, which may hold its terms", true);

/** The longest that a response is held, in all, while it is not known to be within a head. It may be a stream. */
const DOUBT_MS = 1500;

/**
 * Gives the start of a body to `reader`, and uses none of it up. Resolves to a refusal if a head could not be
 * read to its end. `reserve` is called if the head turns out to be large.
 */
export function readHead(
  response: HttpResponse,
  reader: HeadReader,
  limits: Settings['limits'],
  reserve: () => HeadShare,
): Promise<Refusal | undefined> | undefined {
  const { whole } = response.body;
  if (!whole || (whole.length > 0 && response.headers.first('content-encoding')))
    return readAsItArrives(response, reader, limits, reserve);
  reader.write(whole);
  return undefined;
}

async function readAsItArrives(
  response: HttpResponse,
  reader: HeadReader,
  { pageHeadBytes, pageHeadSeconds }: Settings['limits'],
  reserve: () => HeadShare,
): Promise<Refusal | undefined> {
  let share: HeadShare | undefined;
  let isDone = false;
  const roomBeyond = (bytes: number): Promise<void> | undefined =>
    bytes > SMALL_HEAD_BYTES && !isDone ? (share ??= reserve()).granted : undefined;
  let doubtLeftMs = DOUBT_MS;
  const body = copyOf(response.body, async (next, bytes) => {
    // The clock runs only while the site is waited for.
    await roomBeyond(bytes);
    const isInDoubt = !reader.isInHead;
    const startedAt = performance.now();
    const chunk = await within(Math.min(pageHeadSeconds * 1000, isInDoubt ? doubtLeftMs : Infinity), next());
    if (isInDoubt) doubtLeftMs -= performance.now() - startedAt;
    return chunk;
  });

  let failure: Refusal | undefined;
  try {
    const decoded = peekDecoded({ ...response, body }, pageHeadBytes);
    if (decoded instanceof Refusal) {
      const detail = `The page's <head>, which may hold its terms, cannot be read: ${decoded.cause}.`;
      failure = new Refusal('terms-unreadable', detail);
    } else {
      for await (const chunk of Buffer.isBuffer(decoded) ? [decoded] : decoded) {
        if (reader.write(chunk)) break;
        await roomBeyond(reader.bytesRead);
      }
    }
  } catch (error) {
    failure = failureOf(error);
  } finally {
    isDone = true;
    body.cancel();
  }
  reader.flush();
  return reader.isInHead ? failure : undefined;
}

type Next = () => Promise<IteratorResult<Buffer>>;

/** A body with the same chunks, each of which `pull` fetches. To cut it does no harm to the original. */
function copyOf(original: Body, pull: (next: Next, bytes: number) => ReturnType<Next>): Body {
  const chunks = original.peek(Infinity);
  let bytes = 0;
  let isPulling = false;
  const copy = new Body({
    abort() {},
    resume() {
      if (isPulling) return;
      isPulling = true;
      pull(() => chunks.next(), bytes).then(
        (result) => {
          isPulling = false;
          if (result.done) return copy.end();
          bytes += result.value.length;
          copy.push(result.value);
        },
        (failure: BodyFailure) => copy.end(failure),
      );
    },
  });
  return copy;
}

function within<T>(ms: number, work: Promise<T>): Promise<T> {
  return new Promise((resolve, reject) => {
    // Timers run before sockets are read, so a busy proxy would take its own delay for the site's.
    const timer = setTimeout(() => setImmediate(reject, SILENT), Math.max(0, ms));
    void work.then(resolve, reject).finally(() => clearTimeout(timer));
  });
}
