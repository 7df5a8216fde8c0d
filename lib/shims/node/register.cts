// Loaded with NODE_OPTIONS="--require …/node/register.cjs", or by Bun's --preload.
// Needs nothing but the files beside it.
import { writeSync } from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import { forwardBun } from './bun.cjs';
import { followChildren } from './children.cjs';
import { divertConnections } from './connect.cjs';
import { CLOSED_PORTS_VARIABLE, LOADED, NODE_VARIABLE, proxyVariables } from './environment.cjs';
import { forwardHttp } from './http.cjs';
import { NOTES_VARIABLE, watchRefusals } from './notes.cjs';
import { BYPASS_VARIABLES, firstSet, parseProxy, PROXY_VARIABLES } from './proxy.cjs';
import { watchSecureContexts } from './tls-settings.cjs';
import { followUndici } from './undici.cjs';

function install(): void {
  const bypassList = firstSet(process.env, BYPASS_VARIABLES);
  const proxy = parseProxy(firstSet(process.env, PROXY_VARIABLES) ?? '', bypassList);
  if (!proxy) throw new Error('HTTPS_PROXY or HTTP_PROXY must name the proxy, as in http://127.0.0.1:8080');
  watchSecureContexts();
  forwardHttp(proxy);
  const notesFile = process.env[NOTES_VARIABLE];
  if (notesFile) watchRefusals(proxy, notesFile);
  const closedPorts = process.env[CLOSED_PORTS_VARIABLE];
  const inherited = {
    ...proxyVariables(proxy.url, bypassList),
    ...(notesFile && { [NOTES_VARIABLE]: notesFile }),
    [NODE_VARIABLE]: process.env[NODE_VARIABLE] ?? (process.versions.bun ? 'node' : process.execPath),
    ...(closedPorts !== undefined && { [CLOSED_PORTS_VARIABLE]: closedPorts }),
  };
  if (process.versions.bun) forwardBun(proxy, inherited, notesFile);
  divertConnections(proxy, followUndici(proxy));
  followChildren(proxy, inherited);
  syncBuiltinESMExports();
  Reflect.set(globalThis, LOADED, true);
}

try {
  if (!(LOADED in globalThis)) install();
} catch (error) {
  writeSync(
    2,
    `goodguest: ${(error as Error).message}. Stopping, so that no request goes around the proxy.\n`,
  );
  process.exit(2);
}
