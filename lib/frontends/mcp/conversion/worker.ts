// The thread that turns bytes into text. It loads each library when a page first needs it.
import { parentPort } from 'node:worker_threads';
import { decodeBuffer } from 'encoding-sniffer';
import type { Format, Label } from '../format.js';
import type { HtmlReading } from '../html/read-html.js';
import type { PdfReading } from './pdf.js';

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
  readonly isOverLimit?: boolean;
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

parentPort?.on('message', ({ job, bytes }: { job: Job; bytes: Uint8Array }) => {
  void convert(job, bytes, () => parentPort?.postMessage('started'))
    .catch(({ name }: Error) => ({ failure: FAILURES[name] ?? 'the converter failed on it' }))
    .then((reply: Conversion | Failure) => parentPort?.postMessage(reply));
});

/** `start` is called once the libraries are loaded, since that time is not the page's doing. */
async function convert(job: Job, bytes: Uint8Array, start: () => void): Promise<Conversion> {
  const { view, url, css } = job;
  if (view === 'pdf') {
    const { readPdf } = await import('./pdf.js');
    start();
    return { view, ...(await readPdf(bytes)) };
  }
  if (view === 'markdown') {
    const { readHtml } = await import('../html/read-html.js');
    start();
    return { view, ...readHtml(decoded(job, bytes), url, css) };
  }
  const { plainText } = await import('../html/plain-text.js');
  start();
  return { view, text: view === 'plain' ? plainText(decoded(job, bytes)) : decoded(job, bytes) };
}

function decoded({ format, type, charset }: Job, bytes: Uint8Array): string {
  return decodeBuffer(Buffer.from(bytes.buffer), {
    transportLayerEncodingLabel: charset,
    defaultEncoding: 'utf-8',
    // Plain text can only quote a declaration.
    maxBytes: format === 'html' || type?.endsWith('xml') ? DECLARATION_BYTES : BYTE_ORDER_MARK_BYTES,
  });
}
