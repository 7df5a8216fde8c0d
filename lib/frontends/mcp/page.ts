import { redirectTarget } from '../../http/redirect.js';
import { parseUrl, type Target } from '../../http/target.js';
import { clip } from '../../refusal/refusal.js';
import { MAX_BYTES } from './content.js';
import type { Converter } from './converter.js';
import { describeFile, licenceNotes, paymentNotes, statusNotes } from './notes.js';
import { type ProxyClient, type Refused, type SiteResponse, ToolError } from './proxy.js';
import type { View } from './worker.js';

/** What came of one fetch, ready to be cut into slices. */
export interface Page {
  /** After redirects. */
  readonly url: string;
  /** Ours. */
  readonly notes: readonly string[];
  /** The site's. */
  readonly text: string;
  readonly isError: boolean;
}

export interface PageRequest {
  readonly target: Target;
  readonly isRaw: boolean;
}

export interface PageDeps {
  readonly proxy: ProxyClient;
  readonly converter: Converter;
}

type PageContent = Omit<Page, 'url'>;

/** As in the Fetch Standard. */
const MAX_REDIRECTS = 20;
/** Finding the main content needs a DOM, which takes many times the page's size in memory. */
const MAX_DOM_BYTES = 2 << 20;
/** An application's empty shell has about this much: a title, and a plea to switch JavaScript on. */
const SPARSE_LENGTH = 200;

const VIEW_NOTES: Record<View, string> = {
  main: "Content: the page's main content, as Markdown. If something is missing, raw=true gives all its HTML.",
  whole: 'Content: the whole page, as Markdown, because its main content could not be picked out.',
  pdf: 'Content: the text of a PDF.',
  source: 'Content: as the site sent it.',
};

/** Follows redirects, each as a request of its own for the proxy to judge, and converts what they lead to. */
export async function fetchPage(
  { proxy, converter }: PageDeps,
  { target: first, isRaw }: PageRequest,
  signal: AbortSignal,
): Promise<Page | Refused> {
  const visited = new Set<string>();
  const payments: string[] = [];
  for (let target = first; ;) {
    const response = await proxy.get(target, signal);
    if ('refusal' in response) return response;
    const { status, headers } = response;
    visited.add(target.href);
    payments.push(...paymentNotes(headers));

    const next = redirectTarget(status, headers, target);
    if (!next) {
      // The proxy may have used TLS for an http URL.
      const url = (parseUrl(headers.first('goodguest-url') ?? '') ?? target).href;
      const { notes, text, isError } = await read(converter, response, url, isRaw, signal);
      return {
        url,
        notes: [...statusNotes(response), ...licenceNotes(headers), ...payments, ...notes],
        text,
        isError: isError || status >= 300,
      };
    }
    if (visited.has(next.href) || visited.size > MAX_REDIRECTS) {
      const fault = visited.has(next.href) ? 'in a loop' : `more than ${MAX_REDIRECTS} times`;
      const message = `The site redirects ${fault}, last to ${clip(next.href)}\nUse another source.`;
      throw new ToolError([message, ...payments].join('\n'));
    }
    target = next;
  }
}

async function read(
  converter: Converter,
  response: SiteResponse,
  url: string,
  isRaw: boolean,
  signal: AbortSignal,
): Promise<PageContent> {
  const { content, status } = response;
  const { format, bytes, isTruncated } = content;
  const noText = (note: string, isError = false): PageContent => ({
    notes: [`Content: ${note}`],
    text: '',
    isError,
  });
  const unreadable = (reason: string): PageContent =>
    noText(`${describeFile(response)}. It could not be read, because ${reason}.`, true);
  const limit = `${MAX_BYTES[format] >> 20} MB`;

  if (format === 'other')
    return status >= 300 && status < 400
      ? noText('none. The answer leads to no http or https URL.')
      : noText(`${describeFile(response)}. It is not text, so it is not shown.`);
  if (bytes.length === 0) return noText('none. The body is empty.');
  if (format === 'pdf' && isTruncated) return unreadable(`it is larger than ${limit}`);

  const htmlView = bytes.length > MAX_DOM_BYTES ? 'whole' : 'main';
  const view = format === 'pdf' ? 'pdf' : format === 'html' && !isRaw ? htmlView : 'source';
  let reply = await converter.convert({ view, url, content }, signal);
  if ('failure' in reply && view === 'main')
    reply = await converter.convert({ view: 'whole', url, content }, signal);
  if ('failure' in reply) return unreadable(reply.failure);

  if (!reply.text && view === 'pdf') return noText('a PDF with no text in it. It may be a scan.');
  const notes = [VIEW_NOTES[reply.view]];
  if (view === htmlView && reply.text.length < SPARSE_LENGTH && Buffer.from(bytes).includes('<script'))
    notes.push('Scripts: the page has little text without JavaScript, which is not run.');
  if (isTruncated) notes.push(`Truncated: only the first ${limit} of the body were read.`);
  return { notes, text: reply.text, isError: false };
}
