import { checkUrl } from '../../queries/check.js';
import { Refusal } from '../../refusal/refusal.js';
import type { Exchange } from './exchange.js';
import { authenticate, type ConnectScope } from './parse.js';

/** RFC 9110 §7.6.2 and §9.3.7: `OPTIONS *`, and `OPTIONS` that may be forwarded no further, ask about the proxy. */
export function isForProxy({ request: { method, url }, headers }: Exchange): boolean {
  return method === 'OPTIONS' && (url === '*' || /^0+$/.test(headers.first('max-forwards') ?? ''));
}

/** Describes the proxy; or, with `Goodguest-Check`, says what it would do with a GET of the URL for this agent. */
export async function answerForProxy(
  exchange: Exchange,
  scope: ConnectScope | undefined,
  describe: (agent: string | undefined) => object,
): Promise<void> {
  const { runtime, request, response, headers, context } = exchange;
  const agent = authenticate(exchange, scope);
  if (agent instanceof Refusal) return exchange.refuse(agent);
  const isCheck = headers.has('goodguest-check');
  exchange.isRecorded = isCheck;
  const body = isCheck ? await checkUrl(runtime, request.url ?? '', agent, context) : describe(agent.name);
  if (context.cancellation.reason) return;
  response
    .writeHead(200, { 'Content-Type': 'application/json', 'Goodguest-Id': context.id })
    .end(JSON.stringify(body));
}
