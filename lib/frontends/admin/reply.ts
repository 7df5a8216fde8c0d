import { type ServerResponse, STATUS_CODES } from 'node:http';
import { pipeline, Readable } from 'node:stream';

export interface Reply {
  readonly status: number;
  readonly type: string;
  readonly body: string | Buffer | Readable;
  readonly headers?: Readonly<Record<string, string>>;
}

const HEADERS = {
  'cache-control': 'no-store',
  // Trusted Types make the browser itself reject any attempt to turn a site's text into markup.
  'content-security-policy':
    "default-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'",
  'cross-origin-resource-policy': 'same-origin',
  'referrer-policy': 'no-referrer',
  'x-content-type-options': 'nosniff',
};

export function text(type: string, body: Reply['body']): Reply {
  return { status: 200, type: `${type}; charset=utf-8`, body };
}

export function json(value: unknown): Reply {
  return { status: 200, type: 'application/json', body: `${JSON.stringify(value)}\n` };
}

/** RFC 9457 problem details. */
export function problem(status: number, detail: string, headers?: Reply['headers']): Reply {
  return {
    ...json({ status, title: STATUS_CODES[status], detail }),
    status,
    type: 'application/problem+json',
    headers,
  };
}

export function send(response: ServerResponse, { status, type, body, headers }: Reply): void {
  response.writeHead(status, {
    ...HEADERS,
    ...headers,
    'content-type': type,
    ...(!(body instanceof Readable) && { 'content-length': Buffer.byteLength(body) }),
  });
  if (body instanceof Readable) pipeline(body, response, () => {});
  else response.end(body);
}
