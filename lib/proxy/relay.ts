import { STATUS_CODES } from 'node:http';
import type { Answer } from '../outbound/answer.js';
import type { Exchange } from './exchange.js';

const REASON_PHRASE = /^[\t\x20-\x7e]{1,200}$/;

/** Passes a site's answer to the client, at the pace at which the client reads. */
export function relay(
  exchange: Exchange,
  { status, reason, body }: Answer,
  fields: string[],
  idleMs: number,
): void {
  const { response, request } = exchange;
  response.writeHead(status, REASON_PHRASE.test(reason) ? reason : (STATUS_CODES[status] ?? ''), fields);
  if (body.state === 'complete' && body.held.length <= 1) {
    // Head and body leave in one write, once the rest of the convoy is composed too.
    exchange.bytes = body.held[0]?.length ?? 0;
    process.nextTick(() => response.end(body.held[0]));
  } else {
    // An empty write sends the head, byte for byte, to a client that waits for it before any body.
    if (body.held.length === 0) response.write(Buffer.alloc(0));
    response.setTimeout(idleMs).on('drain', () => body.resume());
    body.pipe({
      write(chunk) {
        exchange.bytes += chunk.length;
        return response.write(chunk);
      },
      end: (failure) => (failure ? exchange.refuse(failure) : response.end()),
    });
  }
  // A site may answer before it has read all of an upload.
  if (!request.complete) response.once('finish', () => exchange.dropUpload());
}
