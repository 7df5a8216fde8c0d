import { BYPASS_VARIABLES, firstSet, parseProxy, PROXY_VARIABLES } from '../preload/node/proxy.cjs';
import { type Finding, finding } from './finding.js';

/** Whether every client that reads the proxy variables is sent to the same proxy. Quotes no password. */
export function checkVariables(environment: NodeJS.ProcessEnv): Finding {
  const fail = (detail: string): Finding => finding('variables', 'fail', detail);
  const valueOf = (name: string): string => environment[name]?.trim() ?? '';

  const unset = PROXY_VARIABLES.filter((name) => !valueOf(name));
  if (unset.length > 0) {
    return fail(
      `Not set: ${unset.join(', ')}. Some clients read only one of the four, and go direct without it.`,
    );
  }
  const unusable = PROXY_VARIABLES.filter((name) => !parseProxy(valueOf(name)));
  if (unusable.length > 0) return fail(`Not a URL such as http://127.0.0.1:8080: ${unusable.join(', ')}.`);
  if (new Set(PROXY_VARIABLES.map((name) => parseProxy(valueOf(name))?.url)).size > 1) {
    return fail(`${PROXY_VARIABLES.join(', ')} are not all the same.`);
  }

  const lists = BYPASS_VARIABLES.map((name) => firstSet(environment, [name]) ?? '');
  const direct = new Set(lists.flatMap((list) => list.split(/[\s,]+/)).filter(Boolean));
  if (direct.has('*')) return fail('NO_PROXY holds *, which sends every request around the proxy.');
  const exceptions = direct.size > 0 ? ` NO_PROXY lets these go around it: ${[...direct].join(', ')}.` : '';
  return finding('variables', 'ok', `HTTP_PROXY and HTTPS_PROXY name one proxy, in both cases.${exceptions}`);
}
