import type { Agent } from '../gate/admit/admit.js';
import type { OutgoingRequest } from '../outbound/request.js';
import type { WebSocketRelay } from '../outbound/websocket.js';
import { Refusal } from '../refusal/refusal.js';
import type { Target } from '../terms/path/target.js';
import type { Exchange } from './exchange.js';
import { badRequest, type Passage, refuseLongUrl, targetOf } from './receive.js';
import type { Visitor } from './visitor.js';

/** What a client wants done. */
export interface Errand {
  readonly exchange: Exchange;
  readonly agent: Agent;
  readonly method: string;
  /** The URL as the client spelled it, which is what it resolves a redirect against. */
  readonly asked: Target;
  readonly body: OutgoingRequest['body'];
  /** It has credentials or a body, which must never be moved from TLS to plain HTTP. */
  readonly isSensitive: boolean;
  readonly webSocket: WebSocketRelay | undefined;
}

/** How a request came in. */
export interface Entrance {
  readonly passage: Passage | undefined;
  readonly webSocket?: WebSocketRelay;
}

export function identify({ agents }: Visitor, exchange: Exchange, passage?: Passage): Agent | Refusal {
  const agent = agents.identify(passage?.authorization ?? exchange.fields.first('proxy-authorization'));
  if (!(agent instanceof Refusal)) exchange.notes.agent = agent.name;
  return agent;
}

export function receive(
  visitor: Visitor,
  exchange: Exchange,
  { passage, webSocket }: Entrance,
): Errand | Refusal {
  const { request, fields } = exchange;
  const { limits } = visitor.settings;
  const asked = refuseLongUrl(request.url ?? '', limits.urlBytes) ?? targetOf(request, passage);
  if (asked instanceof Refusal) return asked;
  exchange.notes.url = asked.href;
  const agent = identify(visitor, exchange, passage);
  if (agent instanceof Refusal) return agent;

  const framing = fields.get('transfer-encoding')?.toLowerCase();
  if (framing !== undefined && framing !== 'chunked')
    return badRequest('The only Transfer-Encoding forwarded is chunked.');
  const hasBody = framing !== undefined || Number(fields.first('content-length')) > 0;
  if (hasBody && webSocket) return badRequest('A WebSocket handshake cannot have a body.');
  const body = hasBody ? () => upload(exchange, limits.idleSeconds * 1000) : undefined;
  const isSensitive =
    hasBody || fields.first('authorization') !== undefined || fields.first('cookie') !== undefined;
  return { exchange, agent, method: request.method ?? 'GET', asked, body, isSensitive, webSocket };
}

async function* upload({ request, response, fields }: Exchange, idleMs: number): AsyncGenerator<Buffer> {
  // The client is told to go on only now that its request is allowed and has a connection.
  if (fields.first('expect')?.toLowerCase() === '100-continue' && request.httpVersion !== '1.0')
    response.writeContinue();
  request.socket.setTimeout(idleMs);
  // The client's connection must outlive a site's failure, to carry the refusal.
  yield* request.iterator({ destroyOnReturn: false }) as AsyncIterable<Buffer>;
  if (!response.headersSent) request.socket.setTimeout(0);
}
