import type { IncomingMessage } from 'node:http';
import type { Socket } from 'node:net';
import type { Settings } from '../../config/schema.js';
import type { Agent } from '../../routing/operator-rules.js';
import { type Origin, parseOrigin, parseTarget, type Target, targetAt } from '../../http/target.js';
import type { InterimResponse } from '../../http/message.js';
import type { Protocol } from '../../outbound/connection.js';
import type { AgentRequest } from '../../pipeline/context.js';
import { badRequest, Refusal, refuseLongUrl } from '../../refusal/refusal.js';
import type { Exchange } from './exchange.js';
import { relayInterim } from './interim.js';

/** What `CONNECT host:80` settled for the requests that follow on its connection. */
export interface ConnectScope {
  readonly origin: Origin;
  readonly authorization: string | undefined;
}

const TLS_HANDSHAKE = 0x16;

/** Clients that `goodguest run` cannot change. */
const NO_SHIM = /^(?:Go-http-client|Java|Deno)\b/;
const ADVICE_WITHOUT_SHIM = {
  title: 'No tunnels: ask for the http:// URL (the proxy adds TLS)',
  remedy:
    'No shim covers this client, so use a recipe from docs/reference/clients.md#recipes: ask for the same URL with http:// and the header "Goodguest-Tls: required". Retrying CONNECT will not help.',
};

const NOT_FOR_A_PROXY = badRequest('This is a forward proxy, and the request names no site.', {
  remedy: 'Put the client behind it with "goodguest env", or try: curl -x http://PROXY http://example.com/',
});

export function authenticate({ runtime, headers, context }: Exchange, scope?: ConnectScope): Agent | Refusal {
  const agent = runtime.agents.identify(scope?.authorization ?? headers.first('proxy-authorization'));
  if (!(agent instanceof Refusal)) context.trace.agent = agent.name;
  return agent;
}

/** A client's request as data. `protocol` is given for a WebSocket. */
export function parseRequest(
  exchange: Exchange,
  scope?: ConnectScope,
  protocol?: Protocol,
): AgentRequest | Refusal {
  const { request, headers, context } = exchange;
  const { limits } = exchange.runtime.settings;
  const target = refuseLongUrl(request.url ?? '', limits.urlBytes) ?? targetOf(request, scope);
  if (target instanceof Refusal) return target;
  context.url = target.href;
  const agent = authenticate(exchange, scope);
  if (agent instanceof Refusal) return agent;

  const framing = headers.get('transfer-encoding')?.toLowerCase();
  if (framing !== undefined && framing !== 'chunked')
    return badRequest('The only Transfer-Encoding forwarded is chunked.');
  const hasBody = framing !== undefined || Number(headers.first('content-length')) > 0;
  if (hasBody && protocol) return badRequest('A WebSocket handshake cannot have a body.');
  const body = hasBody ? () => upload(exchange, limits.idleSeconds * 1000) : undefined;
  const onInterim = (response: InterimResponse): void => relayInterim(exchange, response);
  return { agent, method: context.method, target, headers, body, protocol, onInterim };
}

/** The URL that a request asks for, with its path exactly as sent. */
function targetOf({ url = '', method }: IncomingMessage, scope: ConnectScope | undefined): Target | Refusal {
  if (method === 'TRACE')
    return badRequest("TRACE is not forwarded, since it would echo the proxy's signature.");
  if (url.includes('#'))
    return badRequest('A request target cannot have a fragment. Write a literal # as %23.');
  if (url.startsWith('/')) return scope ? targetAt(scope.origin, url) : NOT_FOR_A_PROXY;
  const target = parseTarget(url) ?? parseTarget(url.replace(/^ws/i, 'http'));
  if (!target) return badRequest('The request target is not an http or https URL with a valid host.');
  if (scope && target.origin.href !== scope.origin.href)
    return badRequest(`This connection was opened for ${scope.origin.authority} alone.`);
  return target;
}

async function* upload({ request, response, headers }: Exchange, idleMs: number): AsyncGenerator<Buffer> {
  // The client is told to go on only now that its request is allowed and has a connection.
  if (headers.first('expect')?.toLowerCase() === '100-continue' && request.httpVersion !== '1.0')
    response.writeContinue();
  request.socket.setTimeout(idleMs);
  // The client's connection must outlive a site's failure, to carry the refusal.
  yield* request.iterator({ destroyOnReturn: false }) as AsyncIterable<Buffer>;
  if (!response.headersSent) request.socket.setTimeout(0);
}

/**
 * CONNECT never opens a tunnel. Node 22 and later send `CONNECT host:80` for plain http URLs, so that one is
 * accepted, and what follows is read and judged as requests for that host.
 */
export function parseConnect(
  exchange: Exchange,
  within: ConnectScope | undefined,
  isUnderRun = false,
): ConnectScope | Refusal {
  const { url: authority = '' } = exchange.request;
  const isPlain = authority.endsWith(':80');
  const origin = /:\d+$/.test(authority) ? parseOrigin(!isPlain, authority) : undefined;
  exchange.context.url = origin?.href;
  const agent = authenticate(exchange, within);
  if (agent instanceof Refusal) return agent;
  if (origin && isPlain)
    return within
      ? badRequest('CONNECT cannot be nested.')
      : { origin, authorization: exchange.headers.first('proxy-authorization') };
  const detail =
    "The client asked for a tunnel (CONNECT). The proxy cannot see a URL inside one, so it could neither obey the site's rules nor sign.";
  const hasNoShim = isUnderRun || NO_SHIM.test(exchange.headers.first('user-agent') ?? '');
  return new Refusal('tunnel-refused', detail, hasNoShim ? ADVICE_WITHOUT_SHIM : {});
}

/** Node's error for input that its parser rejects. */
export type ParseError = NodeJS.ErrnoException & {
  rawPacket?: Buffer;
  reason?: string;
  bytesParsed?: number;
};

/**
 * curl sends a query's UTF-8 as it is, which Node's parser rejects. This gives such a `target`, one byte a
 * character, and the `input` from its request line on, in a form that the parser takes.
 */
export function findRawTarget({
  code,
  rawPacket,
  bytesParsed = 0,
}: ParseError): { target: string; input: Buffer } | undefined {
  if (code !== 'HPE_INVALID_URL' || !rawPacket) return undefined;
  const text = rawPacket.toString('latin1', rawPacket.lastIndexOf('\n', bytesParsed) + 1);
  const target = /^[A-Z-]+ ((?:[a-z]+:\/\/[!-.0->@-~]+)?[/?][!-~]*[\x80-\xff][!-~\x80-\xff]*) HTTP\//i.exec(
    text,
  )?.[1];
  if (!target) return undefined;
  return {
    target,
    input: Buffer.from(
      text.replace(target, () => target.replace(/[\x80-\xff]/g, '_')),
      'latin1',
    ),
  };
}

/** The refusal for input that Node's parser rejects; none if the client has simply gone, or never spoke. */
export function refuseMalformed(
  { code = '', rawPacket, reason }: ParseError,
  socket: Socket,
  { headBytes, clientHeadSeconds }: Settings['limits'],
): Refusal | undefined {
  if (!socket.writable || socket.bytesRead === 0 || code === 'HPE_INVALID_EOF_STATE') return undefined;
  if (code === 'HPE_HEADER_OVERFLOW') {
    const detail = `The request line and header fields are larger than ${headBytes} bytes (limits.headBytes).`;
    return badRequest(detail, { status: 431 });
  }
  if (code === 'ERR_HTTP_REQUEST_TIMEOUT') {
    return badRequest(
      `The request's head did not arrive within ${clientHeadSeconds} s (limits.clientHeadSeconds).`,
    );
  }
  if (!code.startsWith('HPE_')) return undefined;
  return rawPacket?.[0] === TLS_HANDSHAKE
    ? badRequest('The client began TLS, and the proxy reads plain HTTP only. Give its address with http://.')
    : badRequest(`The request is not valid HTTP/1.1 (${reason ?? code}).`);
}
