import { once } from 'node:events';
import http from 'node:http';
import * as z from 'zod';
import { formatAddress } from '../config/hosts.js';
import type { Proxy } from '../preload/node/proxy.cjs';
import { type Finding, finding } from './finding.js';
import { causeOf, readJson } from './reading.js';

const introduction = z.object({
  name: z.literal('goodguest'),
  version: z.string(),
  keyId: z.string(),
  standing: z.string(),
  agentUrl: z.string(),
  signsPublicSites: z.boolean(),
  refusesPublicSites: z.boolean().optional(),
  summary: z.string(),
});

/** What a proxy says of itself in answer to `OPTIONS *`. */
export type Introduction = z.output<typeof introduction>;

export async function checkProxy(
  proxy: Proxy | undefined,
  milliseconds: number,
): Promise<[Finding, Introduction?]> {
  if (!proxy) return [finding('proxy', 'skip', 'No proxy is named.')];
  const { host, port, authorization } = proxy;
  const address = formatAddress(proxy);
  const fail = (detail: string): [Finding] => [finding('proxy', 'fail', detail)];
  const headers = authorization ? { 'proxy-authorization': authorization } : {};
  const signal = AbortSignal.timeout(milliseconds);
  const request = http.request({ host, port, method: 'OPTIONS', path: '*', headers, signal, agent: false });
  try {
    const [response] = (await once(request.end(), 'response')) as [http.IncomingMessage];
    if (response.statusCode === 407) {
      const fault = authorization ? 'refuses the name and password' : 'wants NAME:PASSWORD@';
      return fail(`The proxy at ${address} ${fault} in its URL.`);
    }
    const { data } = introduction.safeParse(await readJson(response));
    if (!data)
      return fail(`${address} answers with ${response.statusCode}, and not as goodguest's proxy port does.`);
    return [finding('proxy', 'ok', `goodguest ${data.version} answers at ${address}.`), data];
  } catch (error) {
    return fail(`No proxy answers at ${address}: ${causeOf(error)}.`);
  } finally {
    request.destroy();
  }
}
