// The process that turns bytes into text. It loads each library when a page first needs it.
import { once } from 'node:events';
import { readSync } from 'node:fs';
import { Worker } from 'node:worker_threads';
import { decodeBuffer } from 'encoding-sniffer';
import type { Format, Label } from '../format.js';
import type { HtmlReading } from '../html/read-html.js';
import type { PdfReading } from './pdf.js';
import type { Limits } from './watchdog.js';

/** `markdown` and `plain` are made from HTML. `source` is only decoded. */
export type View = 'markdown' | 'plain' | 'pdf' | 'source';

export interface Job extends Label {
  readonly view: View;
  readonly format: Format;
  readonly url: string;
  /** The text of the page's linked style sheets. */
  readonly css?: readonly string[];
}

export type Conversion =
  | ({ readonly view: 'markdown' } & HtmlReading)
  | ({ readonly view: 'pdf' } & PdfReading)
  | { readonly view: 'plain' | 'source'; readonly text: string };

export interface Failure {
  /** Completes "It could not be read, because". */
  readonly failure: string;
  /** With more time or memory, it might succeed. */
  readonly mayRetry?: boolean;
}

export interface Task {
  readonly job: Job;
  /** Of the body, which follows on stdin: in a message it would be copied three times. */
  readonly length: number;
  readonly limits: Limits;
}

export interface Reply {
  readonly result: Conversion | Failure;
  /** What the process now holds. */
  readonly megabytes: number;
}

const DECLARATION_BYTES = 65_536;
const BYTE_ORDER_MARK_BYTES = 3;
/** By the error's name, since its message may quote the document. */
const FAILURES: Record<string, string> = {
  PasswordException: 'it needs a password',
  InvalidPDFException: 'it is damaged',
};

// The libraries are told to make no request. This holds even if a later version of one forgets.
globalThis.fetch = () => Promise.reject(new Error('A conversion makes no request.'));

const watchdog = new Worker(new URL('watchdog.js', import.meta.url), { execArgv: [] });
await once(watchdog, 'online');
watchdog.unref();

process.on('message', ({ job, length, limits }: Task) => {
  void convert(job, readBody(length), () => watchdog.postMessage(limits))
    .catch(({ name }: Error) => ({ failure: FAILURES[name] ?? 'the converter failed on it' }))
    .then((result) => {
      watchdog.postMessage(null);
      process.send?.({ result, megabytes: process.memoryUsage.rss() / 2 ** 20 } satisfies Reply);
    });
});

function readBody(length: number): Uint8Array {
  const bytes = new Uint8Array(length);
  for (let offset = 0; offset < length;) {
    const count = readSync(0, bytes, { offset });
    if (count === 0) process.exit();
    offset += count;
  }
  return bytes;
}

/** `start` is called once the libraries are loaded, since that time is not the page's doing. */
async function convert(job: Job, bytes: Uint8Array, start: () => void): Promise<Conversion> {
  const { view, url, css, type } = job;
  if (view === 'pdf') {
    const { readPdf } = await import('./pdf.js');
    start();
    return { view, ...(await readPdf(bytes)) };
  }
  if (view === 'markdown') {
    const { readHtml } = await import('../html/read-html.js');
    start();
    return { view, ...readHtml(decoded(job, bytes), url, css, type) };
  }
  const { plainText } = await import('../html/plain-text.js');
  start();
  return { view, text: view === 'plain' ? plainText(decoded(job, bytes)) : decoded(job, bytes) };
}

function decoded({ format, charset }: Job, bytes: Uint8Array): string {
  const buffer = Buffer.from(bytes.buffer);
  const isMarkup = format === 'html' || buffer.toString('latin1', 0, 5) === '<?xml';
  return decodeBuffer(buffer, {
    transportLayerEncodingLabel: charset,
    defaultEncoding: 'utf-8',
    // Plain text can only quote a declaration.
    maxBytes: isMarkup ? DECLARATION_BYTES : BYTE_ORDER_MARK_BYTES,
  });
}
