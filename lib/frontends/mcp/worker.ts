// The thread that turns bytes into text. It loads each library when a page first needs it.
import { parentPort } from 'node:worker_threads';
import { decodeBuffer } from 'encoding-sniffer';
import { Parser } from 'htmlparser2';
import type { Content } from './content.js';

/** `main` and `whole` are Markdown, of an HTML page's main content or of all of it. `source` is not converted. */
export type View = 'main' | 'whole' | 'pdf' | 'source';

export interface Job {
  readonly view: View;
  readonly url: string;
  readonly content: Content;
}

export interface Conversion {
  /** The one that was made, which may be `whole` in place of `main`. */
  readonly view: View;
  readonly text: string;
}

/** The reason completes "It could not be read, because". */
export type WorkerReply = Conversion | { readonly failure: string };

/** Main content shorter than this is suspect, if the page has several times as much. */
const SHORT_CONTENT_LENGTH = 500;
const DECLARATION_BYTES = 65_536;
const BYTE_ORDER_MARK_BYTES = 3;
/** By the error's name, since its message may quote the document. */
const FAILURES: Record<string, string> = {
  PasswordException: 'it needs a password',
  InvalidPDFException: 'it is damaged',
};

// The libraries are told to make no request. This holds even if a later version of one forgets.
globalThis.fetch = () => Promise.reject(new Error('A conversion makes no request.'));

parentPort?.on('message', (job: Job) => {
  void convert(job)
    .catch(({ name }: Error) => ({ failure: FAILURES[name] ?? 'the converter failed on it' }))
    .then((reply: WorkerReply) => parentPort?.postMessage(reply));
});

async function convert({ view, url, content }: Job): Promise<Conversion> {
  if (view === 'pdf') return { view, text: await pdfText(content.bytes) };
  const source = decodeBuffer(Buffer.from(content.bytes), {
    transportLayerEncodingLabel: content.charset,
    defaultEncoding: 'utf-8',
    // Plain text can only quote a declaration.
    maxBytes:
      content.format === 'html' || content.type?.endsWith('xml') ? DECLARATION_BYTES : BYTE_ORDER_MARK_BYTES,
  });
  if (view === 'source') return { view, text: source };

  const main = view === 'main' ? withoutDataUrls(await mainContent(source, url)) : '';
  if (main.length >= SHORT_CONTENT_LENGTH) return { view, text: main };
  const { htmlToMarkdown } = await import('@mdream/js');
  const whole = withoutDataUrls(htmlToMarkdown(source, { origin: baseOf(source, url) })).trim();
  return main && whole.length <= 4 * main.length ? { view, text: main } : { view: 'whole', text: whole };
}

/** What the page's links are relative to. */
function baseOf(html: string, url: string): string {
  let base: string | undefined;
  const parser = new Parser({
    onopentag(name, { href }) {
      if (name === 'base') base ??= href;
    },
  });
  parser.end(html.slice(0, DECLARATION_BYTES));
  return URL.parse(base ?? '', url)?.href ?? url;
}

async function mainContent(html: string, url: string): Promise<string> {
  const [{ Defuddle }, { parseHTML }] = await Promise.all([import('defuddle/node'), import('linkedom')]);
  // A browser reads on into the body after these end tags. linkedom would leave what follows outside it.
  const { document } = parseHTML(html.replace(/<\/(body|html)\s*>/gi, '')) as unknown as { document: object };
  // With `useAsync`, it would ask other sites' APIs about the page, around the proxy.
  const { title, content } = await Defuddle(document, url, { markdown: true, useAsync: false });
  return content.trim() && `${title && `# ${title}\n\n`}${content.trim()}`;
}

/** An inline image would fill whole slices with base64. */
function withoutDataUrls(markdown: string): string {
  return markdown.replace(/(\]\(<?data:[\w/+.-]*;base64,)[\w+/=]+/g, '$1');
}

async function pdfText(bytes: Uint8Array): Promise<string> {
  const { extractText, getDocumentProxy } = await import('unpdf');
  const document = await getDocumentProxy(bytes);
  try {
    const { text: pages } = await extractText(document);
    return pages.join('\n\n').trim();
  } finally {
    await document.loadingTask.destroy();
  }
}
