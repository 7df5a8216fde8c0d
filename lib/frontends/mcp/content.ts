import { MIMEType } from 'node:util';
import { peekDecoded } from '../../http/codings.js';
import type { HttpResponse } from '../../http/message.js';
import { isRedirect } from '../../http/redirect.js';
import { failureOf, UpstreamFailure } from '../../refusal/failure.js';
import { Refusal } from '../../refusal/refusal.js';

export type Format = 'html' | 'pdf' | 'text' | 'other';

export interface Content {
  readonly format: Format;
  /** The media type, without its parameters. */
  readonly type: string | undefined;
  readonly charset: string | undefined;
  /** With content codings undone. The format `other` is not downloaded. */
  readonly bytes: Uint8Array;
  /** There was more than the format's limit. */
  readonly isTruncated: boolean;
}

export const MAX_BYTES: Record<Format, number> = { html: 8 << 20, text: 8 << 20, pdf: 32 << 20, other: 0 };
const MAX_BODY_SECONDS = 60;
const SNIFFED_BYTES = 512;

const TOO_SLOW = new UpstreamFailure(`the body did not end within ${MAX_BODY_SECONDS} s`, true);
const TEXT_TYPE =
  /^text\/|[/+](json|xml|yaml)$|^application\/(x-)?(javascript|ecmascript|ndjson|jsonl|yaml|toml|sh|sql|tex)$/;
const UNKNOWN_TYPE = /\/(octet-stream|unknown|(x-|force-)?download)$/;

/** Uses up a response's body, within limits of size and time. */
export async function readContent(response: HttpResponse): Promise<Content | Refusal> {
  const { status, headers, body } = response;
  const mediaType = parseMediaType(headers.first('content-type'));
  const type = mediaType?.essence;
  const timer = setTimeout(() => body.cancel(TOO_SLOW), MAX_BODY_SECONDS * 1000);
  const chunks: Buffer[] = [];
  let length = 0;
  let format = isRedirect(status) ? 'other' : declaredFormat(type);
  try {
    const decoded = format === 'other' ? [] : peekDecoded(response, MAX_BYTES[format ?? 'pdf'] + 1);
    if (decoded instanceof Refusal) return decoded;
    for await (const chunk of Buffer.isBuffer(decoded) ? [decoded] : decoded) {
      chunks.push(chunk);
      length += chunk.length;
      if (length >= SNIFFED_BYTES) format ??= sniffFormat(type, chunks);
      if (format && length > MAX_BYTES[format]) break;
    }
  } catch (error) {
    return failureOf(error);
  } finally {
    clearTimeout(timer);
    if (!body.take()) body.cancel();
  }
  format ??= sniffFormat(type, chunks);
  return {
    format,
    type,
    charset: mediaType?.params.get('charset') ?? undefined,
    bytes: Buffer.concat(chunks, Math.min(length, MAX_BYTES[format])),
    isTruncated: length > MAX_BYTES[format],
  };
}

function parseMediaType(field = ''): MIMEType | undefined {
  try {
    return new MIMEType(field.split(',', 1)[0] ?? '');
  } catch {
    return undefined;
  }
}

function declaredFormat(type: string | undefined): Format | undefined {
  if (type === undefined || UNKNOWN_TYPE.test(type)) return undefined;
  if (type === 'text/html' || type === 'application/xhtml+xml') return 'html';
  if (type === 'application/pdf' || type === 'application/x-pdf') return 'pdf';
  return TEXT_TYPE.test(type) ? 'text' : 'other';
}

/** Storage services label most files application/octet-stream, PDFs and plain text among them. */
function sniffFormat(type: string | undefined, chunks: Buffer[]): Format {
  const start = Buffer.concat(chunks).toString('latin1', 0, SNIFFED_BYTES);
  if (start.startsWith('%PDF-')) return 'pdf';
  if (type === undefined && /<(!doctype html|html|head|body)[\s>]/i.test(start)) return 'html';
  // eslint-disable-next-line no-control-regex -- the binary data bytes of the MIME Sniffing Standard
  return /[\0-\x08\x0b\x0e-\x1a\x1c-\x1f]/.test(start) ? 'other' : 'text';
}
