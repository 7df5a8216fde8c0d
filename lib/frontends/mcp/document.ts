// Turns one response into text, with notes on what it was made from and on all that could not be read.
import { UpstreamFailure } from '../../refusal/failure.js';
import { type Content, MAX_BYTES } from './content.js';
import type { Converter } from './conversion/converter.js';
import type { PdfReading } from './conversion/pdf.js';
import type { Conversion, View } from './conversion/worker.js';
import type { HtmlReading } from './html/read-html.js';
import { describeFile } from './notes.js';
import type { Arrival } from './visit.js';

export interface Document {
  /** Of HTML, only the main content. */
  readonly text: string;
  readonly html?: HtmlReading;
  readonly notes: string[];
  readonly isError: boolean;
}

/** An application's empty shell has about this much: a title, and a plea to switch JavaScript on. */
const SPARSE_LENGTH = 200;

const VIEW_NOTES: Record<View, string> = {
  markdown: "the page's main content as Markdown, then the rest of the page, less menus and footers.",
  plain:
    'the whole page as plain text, because it is too large or too deep for Markdown. Links, frames, form values and strike-outs made by a style are missing; raw=true gives them.',
  pdf: 'the text of a PDF.',
  source: 'as the site sent it.',
};

export async function readDocument(
  converter: Converter,
  arrival: Arrival,
  { isRaw, css }: { isRaw: boolean; css?: string[] },
  signal: AbortSignal,
): Promise<Document> {
  const { content, status, target } = arrival;
  const { format, type, charset, spool, isTooLarge } = content;
  const noText = (note: string, isError = false): Document => ({
    notes: [`Content: ${note}`, ...cutNotes(content)],
    text: '',
    isError,
  });
  const unreadable = (reason: string): Document =>
    noText(`${describeFile(arrival)}. It could not be read, because ${reason}.`, true);

  if (format === 'other')
    return status >= 300 && status < 400
      ? noText('none. The answer leads to no http or https URL.')
      : noText(`${describeFile(arrival)}. It is not text, so it is not shown.`);
  if (spool.length === 0) return noText('none. The body is empty.');
  if (format === 'pdf' && isTooLarge) return unreadable(`it is larger than ${MAX_BYTES.pdf >> 20} MB`);

  const view = format === 'pdf' ? 'pdf' : format === 'html' && !isRaw ? 'markdown' : 'source';
  const reply = await converter.convert(
    { view, format, type, charset, url: target.href, css },
    spool,
    signal,
  );
  if ('failure' in reply) return unreadable(reply.failure);
  return {
    text: reply.text,
    html: reply.view === 'markdown' ? reply : undefined,
    notes: [`Content: ${VIEW_NOTES[reply.view]}`, ...cutNotes(content), ...gapNotes(reply)],
    isError: false,
  };
}

function cutNotes({ format, isTooLarge, cut }: Content): string[] {
  if (isTooLarge) return [`Truncated: only the first ${MAX_BYTES[format] >> 20} MB of the body were read.`];
  const cause = cut instanceof UpstreamFailure ? `: ${cut.cause}` : '';
  return cut ? [`Truncated: only the start of the body could be read${cause}.`] : [];
}

function gapNotes(conversion: Conversion): string[] {
  if (conversion.view === 'pdf') return pdfNotes(conversion);
  const html = conversion.view === 'markdown' ? conversion : undefined;
  const text = conversion.text + (html?.rest ?? '');
  const needsScripts = html?.hasScripts === true && text.length < SPARSE_LENGTH;
  return [
    text.includes('\ufffd') && 'Unread: each \ufffd stands for a character that could not be decoded.',
    needsScripts && 'Scripts: the page has little text without JavaScript, which is not run.',
  ].filter((note) => note !== false);
}

function pdfNotes({ pages, pagesRead, pagesWithoutText, hasUnreadForm }: PdfReading): string[] {
  return [
    pagesRead < pages && `Truncated: there was time for only the first ${pagesRead} of ${pages} pages.`,
    pagesWithoutText > 0 &&
      `Unread: ${pagesWithoutText} of ${pages} pages gave no text. Each may be a scan, a picture or damaged.`,
    hasUnreadForm && 'Unread: it is an XFA form, whose fields cannot be read.',
  ].filter((note) => note !== false);
}
