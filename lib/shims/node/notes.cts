// `goodguest run --proxy` cannot see what a running proxy refuses, so the shim tells it through a file.
import { subscribe } from 'node:diagnostics_channel';
import { appendFileSync } from 'node:fs';
import type { ClientRequest, IncomingMessage } from 'node:http';

export const NOTES_VARIABLE = '_GOODGUEST_REFUSALS';

/** Appends one line to `file` if the response whose fields `header` reads is a refusal. */
export function noteRefusal(file: string, url: string, header: (name: string) => unknown): void {
  const code = header('goodguest-refusal');
  if (!code) return;
  const line = JSON.stringify({ code, url, fix: header('goodguest-fix') ?? undefined });
  try {
    appendFileSync(file, `${line}\n`, { mode: 0o600 });
  } catch {
    // An agent may outlive the run that reads the file, and a lost note must not fail its request.
  }
}

interface UndiciHeaders {
  readonly request: { readonly origin: string | URL; readonly path: string };
  /** Names and values in turn. */
  readonly response: { readonly statusCode: number; readonly headers: readonly (Buffer | string)[] };
}

/** Notes each refusal that node:http or any copy of undici receives. */
export function watchRefusals(file: string): void {
  const note = (origin: string, path: string, header: (name: string) => unknown): void =>
    noteRefusal(file, path.startsWith('/') ? origin + path : path, header);

  subscribe('http.client.response.finish', (message) => {
    const { request, response } = message as { request: ClientRequest; response: IncomingMessage };
    const origin = `${request.protocol}//${String(request.getHeader('host') ?? request.host)}`;
    note(origin, request.path, (name) => response.headers[name]);
  });
  // Bun reports its fetch here too, under the respelled URL, and that one notes its own refusals.
  if (process.versions.bun) return;
  subscribe('undici:request:headers', (message) => {
    const { request, response } = message as UndiciHeaders;
    if (response.statusCode < 400 || !Array.isArray(response.headers)) return;
    const fields = response.headers.map(String);
    note(String(request.origin).replace(/\/$/, ''), request.path, (name) =>
      fields.find((_, at) => at % 2 === 1 && fields[at - 1]?.toLowerCase() === name),
    );
  });
}
