import { once } from 'node:events';
import http from 'node:http';
import { connect } from 'node:net';
import * as z from 'zod';
import { messageOf } from '../../config/errors.js';
import { type Address, formatAddress } from '../../config/hosts.js';
import { decodeText, parseJson } from '../../http/text.js';
import type { ProxyConfig } from '../../shims/node/proxy.cjs';
import { DIRECTORY_PATH } from '../../signature/base.js';
import { readKeySet } from '../../signature/verify/key-set.js';
import { type DoctorFinding, finding } from './finding.js';

const proxyDescription = z.object({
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
export type ProxyDescription = z.output<typeof proxyDescription>;

export async function checkProxy(
  proxy: ProxyConfig | undefined,
  milliseconds: number,
): Promise<[DoctorFinding, ProxyDescription?]> {
  if (!proxy) return [finding('proxy', 'skip', 'No proxy is named.')];
  const { host, port, authorization } = proxy;
  const address = formatAddress(proxy);
  const fail = (detail: string): [DoctorFinding] => [finding('proxy', 'fail', detail)];
  const headers = authorization ? { 'proxy-authorization': authorization } : {};
  const signal = AbortSignal.timeout(milliseconds);
  const request = http.request({ host, port, method: 'OPTIONS', path: '*', headers, signal, agent: false });
  try {
    const [response] = (await once(request.end(), 'response')) as [http.IncomingMessage];
    if (response.statusCode === 407) {
      const fault = authorization ? 'refuses the name and password' : 'wants NAME:PASSWORD@';
      return fail(`The proxy at ${address} ${fault} in its URL.`);
    }
    const { data } = proxyDescription.safeParse(await readJson(response));
    if (!data)
      return fail(
        `${address} answers with ${response.statusCode}, and not as goodguest's proxy port does. If it is your network's proxy, "goodguest run" makes it the parent: try "goodguest run -- goodguest doctor".`,
      );
    return [finding('proxy', 'ok', `goodguest ${data.version} answers at ${address}.`), data];
  } catch (error) {
    return fail(`No proxy answers at ${address}: ${causeOf(error)}.`);
  } finally {
    request.destroy();
  }
}

/** Whether a site that gets a signature from the proxy can find its key. */
export async function checkKey(
  proxy: ProxyDescription | undefined,
  milliseconds: number,
): Promise<DoctorFinding> {
  if (!proxy) return finding('key', 'skip', 'There is no proxy to ask.');
  const { keyId, standing, agentUrl, signsPublicSites, refusesPublicSites, summary } = proxy;
  if (standing === 'revoked' || refusesPublicSites) return finding('key', 'fail', summary);
  if (!signsPublicSites) return finding('key', 'warn', summary);

  const url = agentUrl + DIRECTORY_PATH;
  // On a closed network this is to be expected: the proxy never leads to itself or to its hub.
  const unreadable = (cause: string): DoctorFinding =>
    finding(
      'key',
      'warn',
      `The key ${keyId} (${standing}) cannot be looked up from here: ${cause}. From outside, run "goodguest directory ${url}".`,
    );
  try {
    const response = await fetch(url, { redirect: 'manual', signal: AbortSignal.timeout(milliseconds) });
    const body = response.body && (await readJson(response.body));
    const refusal = response.headers.get('goodguest-refusal');
    if (refusal) return unreadable(`the proxy says ${refusal}`);
    const set = readKeySet(body);
    if (response.status !== 200 || set instanceof Error) {
      return finding('key', 'fail', `${url} answers with ${response.status} and no key directory.`);
    }
    const isListed = set.keys.some(({ thumbprint }) => thumbprint === keyId);
    const detail = `The key ${keyId} (${standing}) is ${isListed ? '' : 'not '}listed at ${agentUrl}.`;
    return finding('key', isListed ? 'ok' : 'fail', detail);
  } catch (error) {
    return unreadable(causeOf(error));
  }
}

const MAX_BYTES = 1_048_576;

/** `undefined` for a body that is not JSON, or is far larger than any that doctor expects. */
async function readJson(body: AsyncIterable<Uint8Array>): Promise<unknown> {
  const chunks: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of body) {
    if ((size += chunk.length) > MAX_BYTES) return undefined;
    chunks.push(chunk);
  }
  return parseJson(decodeText(Buffer.concat(chunks)));
}

/** A network failure in a word or two, such as `ECONNREFUSED`. */
function causeOf(error: unknown): string {
  const { name, code, cause } = error as NodeJS.ErrnoException;
  if (name === 'AbortError' || name === 'TimeoutError') return 'timed out';
  return code ?? (cause ? causeOf(cause) : messageOf(error));
}

/** Opens a TCP connection to each target with no proxy, and closes it with nothing sent. */
export async function checkDirectAccess(
  targets: readonly Address[],
  milliseconds: number,
): Promise<DoctorFinding> {
  const probes = await Promise.all(
    targets.map(async (target) => ({
      name: formatAddress(target),
      failure: await probe(target, milliseconds),
    })),
  );
  const open = probes.filter(({ failure }) => !failure).map(({ name }) => name);
  if (open.length > 0) {
    const remedy = 'Only the network can stop a client that ignores the proxy; see docs/deploy.md.';
    return finding('way-around', 'fail', `A direct connection reaches ${open.join(' and ')}. ${remedy}`);
  }
  const closed = probes.map(({ name, failure }) => `${name} (${failure})`);
  return finding('way-around', 'ok', `No direct connection reaches ${closed.join(' or ')}.`);
}

async function probe({ host, port }: Address, milliseconds: number): Promise<string | undefined> {
  const socket = connect({ host, port, signal: AbortSignal.timeout(milliseconds) });
  try {
    await once(socket, 'connect');
    return undefined;
  } catch (error) {
    return causeOf(error);
  } finally {
    socket.destroy();
  }
}
