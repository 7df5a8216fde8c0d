// Loaded with NODE_OPTIONS="--require …/node/register.cjs". Needs nothing but the files beside it.
import { writeSync } from 'node:fs';
import { syncBuiltinESMExports } from 'node:module';
import { followChildren } from './children.cjs';
import { divertConnections } from './connect.cjs';
import { LOADED, proxyVariables } from './environment.cjs';
import { forwardHttp } from './http.cjs';
import { BYPASS_VARIABLES, firstSet, parseProxy, PROXY_VARIABLES } from './proxy.cjs';
import { followUndici } from './undici.cjs';

function takeHold(): void {
  const bypassList = firstSet(process.env, BYPASS_VARIABLES);
  const proxy = parseProxy(firstSet(process.env, PROXY_VARIABLES) ?? '', bypassList);
  if (!proxy) throw new Error('HTTPS_PROXY or HTTP_PROXY must name the proxy, as in http://127.0.0.1:8080');
  forwardHttp(proxy);
  divertConnections(proxy, followUndici(proxy));
  followChildren(proxyVariables(proxy.url, bypassList));
  syncBuiltinESMExports();
  Reflect.set(globalThis, LOADED, true);
}

try {
  if (!(LOADED in globalThis)) takeHold();
} catch (error) {
  writeSync(
    2,
    `goodguest: ${(error as Error).message}. Stopping, so that no request goes around the proxy.\n`,
  );
  process.exit(2);
}
