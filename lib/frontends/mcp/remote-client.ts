import { once } from 'node:events';
import { type IncomingMessage, request } from 'node:http';
import { Body } from '../../http/body.js';
import { HeaderList } from '../../http/headers.js';
import type { Target } from '../../http/target.js';
import { decodeText, parseJson } from '../../http/text.js';
import type { Verdict } from '../../queries/check.js';
import { UpstreamFailure } from '../../refusal/failure.js';
import { type Problem, problemOf } from '../../refusal/problem.js';
import { Refusal } from '../../refusal/refusal.js';
import { authorityOf, type ProxyConfig } from '../../shims/node/proxy.cjs';
import { readContent } from './content.js';
import { type ProxyClient, type Refused, type SiteResponse, ToolError } from './proxy.js';

/** The proxy has its own limit on a site's head, which an operator may have raised. */
const MAX_HEAD_BYTES = 1 << 20;
const CHECK_HEADERS = new HeaderList(['Max-Forwards', '0', 'Goodguest-Check', '1']);
const CUT_SHORT = new UpstreamFailure('the answer was cut short');

/** A client of a running proxy. */
export class RemoteClient implements ProxyClient {
  readonly #proxy: ProxyConfig;
  /** For messages, which must not hold the password. */
  readonly #address: string;
  #isGoodguest = false;

  constructor(proxy: ProxyConfig) {
    this.#proxy = proxy;
    this.#address = authorityOf(proxy.host, proxy.port);
  }

  async get(target: Target, headers: HeaderList, signal: AbortSignal): Promise<SiteResponse | Refused> {
    await this.#requireGoodguest(signal);
    return this.#send('GET', target, headers, signal);
  }

  async check(target: Target, signal: AbortSignal): Promise<Verdict | Refused> {
    await this.#requireGoodguest(signal);
    const response = await this.#send('OPTIONS', target, CHECK_HEADERS, signal);
    return 'refusal' in response ? response : this.#jsonOf<Verdict>(response);
  }

  /** Any other proxy would send the request on with no regard for the site's terms. */
  async #requireGoodguest(signal: AbortSignal): Promise<void> {
    if (this.#isGoodguest) return;
    const response = await this.#send('OPTIONS', undefined, new HeaderList(), signal);
    if ('content' in response) await response.content.spool.close();
  }

  /** With no target, the request is about the proxy itself. */
  async #send(
    method: string,
    target: Target | undefined,
    fields: HeaderList,
    signal: AbortSignal,
  ): Promise<SiteResponse | Refused> {
    const { host, port, authorization } = this.#proxy;
    const outgoing = request({
      host,
      port,
      method,
      path: target?.href ?? '*',
      headers: {
        host: target?.origin.authority ?? this.#address,
        'goodguest-explain': '1',
        ...Object.fromEntries(fields.entries()),
        ...(authorization && { 'proxy-authorization': authorization }),
      },
      agent: false,
      maxHeaderSize: MAX_HEAD_BYTES,
      signal,
    });
    // Once the response has begun, its body reports an error too.
    outgoing.on('error', () => {}).end();
    const [incoming] = (await once(outgoing, 'response').catch(({ code }: NodeJS.ErrnoException) => {
      throw new ToolError(`The proxy at ${this.#address} did not answer (${code}). Tell the operator.`);
    })) as [IncomingMessage];

    const headers = new HeaderList(incoming.rawHeaders);
    const id = headers.first('goodguest-id');
    this.#isGoodguest = id !== undefined;
    if (id === undefined) {
      incoming.destroy();
      throw new ToolError(`The server at ${this.#address} is not a goodguest proxy. Tell the operator.`);
    }
    const status = incoming.statusCode ?? 0;
    const content = await readContent({ status, reason: '', headers, body: bodyOf(incoming) });
    if (content instanceof Refusal) {
      const url = headers.first('goodguest-url');
      return { refusal: problemOf(content.with({ requested: url !== undefined }), url, id) };
    }
    const response = { status, headers, content };
    return headers.has('goodguest-refusal') ? { refusal: await this.#jsonOf<Problem>(response) } : response;
  }

  async #jsonOf<Shape>({ content: { spool } }: SiteResponse): Promise<Shape> {
    const value = parseJson(decodeText(await spool.read().finally(() => spool.close())));
    if (value instanceof Object) return value as Shape;
    throw new ToolError(`The proxy at ${this.#address} gave an answer that cannot be read.`);
  }
}

function bodyOf(incoming: IncomingMessage): Body {
  const body = new Body({ resume: () => incoming.resume(), abort: () => incoming.destroy() });
  incoming.on('data', (chunk: Buffer) => body.push(chunk) || incoming.pause());
  incoming.on('end', () => body.end()).on('error', () => body.end(CUT_SHORT));
  return body;
}
