import type { Address } from '../config/hosts.js';
import { firstSet, parseProxy, PROXY_VARIABLES } from '../preload/node/proxy.cjs';
import type { Finding } from './finding.js';
import { checkKey } from './key.js';
import { checkProxy } from './proxy.js';
import { checkShim } from './shims.js';
import { checkVariables } from './variables.js';
import { checkWayAround } from './way-around.js';

/** Every check of an agent's surroundings. `milliseconds` bounds each wait on the network. */
export async function examine(
  environment: NodeJS.ProcessEnv,
  probes: readonly Address[],
  milliseconds: number,
): Promise<Finding[]> {
  const asked = checkProxy(parseProxy(firstSet(environment, PROXY_VARIABLES) ?? ''), milliseconds);
  const findings = await Promise.all([
    asked.then(([answer]) => answer),
    checkShim('node', environment),
    checkShim('python', environment),
    checkWayAround(probes, milliseconds),
    asked.then(([, introduction]) => checkKey(introduction, milliseconds)),
  ]);
  return [checkVariables(environment), ...findings];
}
