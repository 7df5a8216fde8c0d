// `goodguest run --proxy` cannot see what a running proxy refuses, so the shim tells it through a file.
import { subscribe } from 'node:diagnostics_channel';
import { appendFileSync } from 'node:fs';
import type { IncomingMessage } from 'node:http';

export const NOTES_VARIABLE = '_GOODGUEST_REFUSALS';

/** Appends one line to `file` if the response whose fields `header` reads is a refusal. */
export function noteRefusal(file: string, header: (name: string) => unknown): void {
  const code = header('goodguest-refusal');
  if (!code) return;
  // The proxy's spelling of the URL has no secrets.
  const url = header('goodguest-refused-url') ?? '';
  const line = JSON.stringify({ code, url, fix: header('goodguest-fix') ?? undefined });
  try {
    appendFileSync(file, `${line}\n`, { mode: 0o600 });
  } catch {
    // An agent may outlive the run that reads the file, and a lost note must not fail its request.
  }
}

interface UndiciHeaders {
  /** Names and values in turn. */
  readonly response: { readonly statusCode: number; readonly headers: readonly (Buffer | string)[] };
}

/** Notes each refusal that node:http or any copy of undici receives. */
export function watchRefusals(file: string): void {
  subscribe('http.client.response.finish', (message) => {
    const { response } = message as { response: IncomingMessage };
    noteRefusal(file, (name) => response.headers[name]);
  });
  // Bun reports its fetch here too, and that one notes its own refusals.
  if (process.versions.bun) return;
  subscribe('undici:request:headers', (message) => {
    const { response } = message as UndiciHeaders;
    if (response.statusCode < 400 || !Array.isArray(response.headers)) return;
    const fields = response.headers.map(String);
    noteRefusal(file, (name) =>
      fields.find((_, at) => at % 2 === 1 && fields[at - 1]?.toLowerCase() === name),
    );
  });
}
