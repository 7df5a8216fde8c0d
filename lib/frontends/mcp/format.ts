import { fileTypeFromBuffer } from 'file-type';
import { decodeText } from '../../http/text.js';

export type Format = 'html' | 'pdf' | 'text' | 'other';

/** A body's `Content-Type`. */
export interface Label {
  /** The media type, without its parameters. */
  readonly type: string | undefined;
  readonly charset: string | undefined;
}

/** Enough of a body's start for `formatOf`. */
export const SIGNATURE_BYTES = 1024;

const TEXT_TYPE =
  /^text\/|[/+](json|xml|yaml)$|^application\/(x-)?(javascript|ecmascript|ndjson|jsonl|yaml|toml|sh|sql|tex)$/;
const HTML_START = /^\s*<(!doctype html|html|head|body)[\s>]/i;
// eslint-disable-next-line no-control-regex -- the binary data bytes of the MIME Sniffing Standard
const BINARY = /[\0-\x08\x0b\x0e-\x1a\x1c-\x1f]/;

/** A file's signature outranks its label, which sites often get wrong. Text and HTML have no signature. */
export async function formatOf(start: Buffer, { type = '' }: Label): Promise<Format | 'gzip'> {
  const found = (await fileTypeFromBuffer(start))?.mime;
  if (found === 'application/gzip') return 'gzip';
  const text = decodeText(start);
  if (HTML_START.test(text)) return 'html';
  if (type.endsWith('pdf') ? text.includes('%PDF-') : text.trimStart().startsWith('%PDF-')) return 'pdf';
  // Some signatures are plain letters, such as the BM of a bitmap. Text may have a stray control character.
  if (BINARY.test(text) && !TEXT_TYPE.test(found ?? type)) return 'other';
  return type === 'text/html' || type === 'application/xhtml+xml' ? 'html' : 'text';
}
