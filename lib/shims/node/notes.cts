// `goodguest run` sees neither what a running proxy refuses nor what a browser does, so the shim tells it through a file.
import { subscribe } from 'node:diagnostics_channel';
import { appendFileSync } from 'node:fs';
import type { IncomingMessage } from 'node:http';
import { authorityOf, bareHost, type ProxyConfig } from './proxy.cjs';

export const NOTES_VARIABLE = '_GOODGUEST_REFUSALS';

/** The paths at which a client attaches to a browser. */
const DEVTOOLS_PATH = /^\/(json\/version\/?$|devtools\/(browser|page)\/)/;

const notices = new Set<string>();

/** Tells `run` of something that is no refusal, once. */
export function notice(code: 'outside-browser' | 'slow-assets', host: string): void {
  const file = process.env[NOTES_VARIABLE];
  const line = JSON.stringify({ code, url: host });
  if (file && !notices.has(line)) append(file, line);
  notices.add(line);
}

export function noteIfOutsideBrowser(proxy: ProxyConfig, host: string, port: number, path: string): void {
  if (DEVTOOLS_PATH.test(path) && !proxy.ownPorts.has(bareHost(host), port))
    notice('outside-browser', authorityOf(host, port));
}

/** Appends one line to `file` if the response whose fields `header` reads is a refusal. */
export function noteRefusal(file: string, header: (name: string) => unknown): void {
  const code = header('goodguest-refusal');
  if (!code) return;
  // The proxy's spelling of the URL has no secrets.
  const url = header('goodguest-refused-url') ?? '';
  append(file, JSON.stringify({ code, url, fix: header('goodguest-fix') ?? undefined }));
}

function append(file: string, line: string): void {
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
export function watchRefusals(proxy: ProxyConfig, file: string): void {
  subscribe('http.client.response.finish', (message) => {
    const { response } = message as { response: IncomingMessage };
    noteRefusal(file, (name) => response.headers[name]);
  });
  // Bun reports its fetch here too, and that one notes its own refusals.
  if (process.versions.bun) return;
  subscribe('undici:request:headers', (message) => {
    const { request, response } = message as UndiciHeaders;
    if (DEVTOOLS_PATH.test(request.path)) {
      const { hostname, port } = new URL(request.origin);
      noteIfOutsideBrowser(proxy, hostname, Number(port || 80), request.path);
    }
    if (response.statusCode < 400 || !Array.isArray(response.headers)) return;
    const fields = response.headers.map(String);
    noteRefusal(file, (name) =>
      fields.find((_, at) => at % 2 === 1 && fields[at - 1]?.toLowerCase() === name),
    );
  });
}
