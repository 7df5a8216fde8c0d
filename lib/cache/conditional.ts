// The cache answers with a whole page, so that its terms can be read. What the client asked for is cut from that.
import { Body } from '../http/body.js';
import { parseHttpDate } from '../http/freshness.js';
import type { HeaderList } from '../http/headers.js';
import type { HttpRequest, HttpResponse } from '../http/message.js';

const ONE_RANGE = /^bytes=(?=-?\d)(\d*)-(\d*)$/i;

/** A copy as a request's conditions and `Range` call for: a 304, a part of it, or all of it. */
export function tailor({ headers: asked }: HttpRequest, copy: HttpResponse): HttpResponse {
  const { status, headers } = copy;
  if (status !== 200) return copy;
  if (isUnchanged(asked, headers)) return withoutBody(copy, 304, 'Not Modified');
  // RFC 9110 §14.2 lets a server ignore a `Range`, as is done here with several.
  const range = ONE_RANGE.exec(asked.get('range') ?? '');
  return range && meetsIfRange(asked, headers) ? partOf(copy, range) : copy;
}

/** RFC 9111 §4.3.2. */
function isUnchanged(asked: HeaderList, stored: HeaderList): boolean {
  const tags = asked.get('if-none-match');
  if (tags !== undefined) {
    const etag = stored.first('etag')?.replace(/^W\//, '');
    return tags.split(',').some((tag) => ['*', etag].includes(tag.trim().replace(/^W\//, '')));
  }
  const since = asked.has('if-modified-since') ? parseHttpDate(asked.get('if-modified-since')) : undefined;
  return since !== undefined && (parseHttpDate(stored.first('last-modified')) ?? Infinity) <= since;
}

/** RFC 9110 §13.1.5. */
function meetsIfRange(asked: HeaderList, stored: HeaderList): boolean {
  const validator = asked.get('if-range');
  if (validator === undefined) return true;
  return validator === stored.first(validator.startsWith('"') ? 'etag' : 'last-modified');
}

function partOf(copy: HttpResponse, [, first, last]: RegExpExecArray): HttpResponse {
  const length = Number(copy.headers.first('content-length'));
  const start = first ? Number(first) : Math.max(0, length - Number(last));
  const end = first && last ? Math.min(Number(last) + 1, length) : length;
  if (start >= end) {
    const added = ['Content-Range', `bytes */${length}`, 'Content-Length', '0'];
    return withoutBody(copy, 416, 'Range Not Satisfiable', ...added);
  }
  const headers = copy.headers
    .without('content-length', 'content-range')
    .with('Content-Range', `bytes ${start}-${end - 1}/${length}`, 'Content-Length', String(end - start));
  return { status: 206, reason: 'Partial Content', headers, body: slice(copy.body, start, end) };
}

function slice(source: Body, start: number, end: number): Body {
  const part = new Body({ resume: () => source.resume(), abort: () => source.cancel() });
  let offset = 0;
  source.pipe({
    write(chunk) {
      const wanted = chunk.subarray(Math.max(0, start - offset), Math.max(0, end - offset));
      offset += chunk.length;
      const hasRoom = wanted.length === 0 || part.push(wanted);
      if (offset >= end) part.end();
      return hasRoom || offset >= end;
    },
    end: (failure) => part.end(failure),
  });
  return part;
}

function withoutBody(copy: HttpResponse, status: number, reason: string, ...added: string[]): HttpResponse {
  copy.body.cancel();
  const body = new Body({ resume() {}, abort() {} });
  body.end();
  const headers = copy.headers.without('content-length', 'content-encoding', 'content-type').with(...added);
  return { status, reason, headers, body };
}
