import { STATUS_CODES } from 'node:http';
import type { InterimResponse } from '../../http/message.js';
import { headersForClient } from '../../pipeline/headers.js';
import type { Exchange } from './exchange.js';

/** Others may take a 103 for the final response, as Python's http.client does, and so `requests` and `urllib`. */
const READS_INTERIM = /^(?:curl|node|undici|Go-http-client)(?:\/|$)/;

/** Passes a site's 1xx response on (RFC 9110 §15.2), if the client is known to wait for the final one after it. */
export function relayInterim(exchange: Exchange, { status, headers }: InterimResponse): void {
  const { socket, headersSent } = exchange.response;
  // The proxy sends its own 100. There is no socket while an earlier response is still being written.
  if (status < 102 || headersSent || !socket?.writable || !readsInterim(exchange)) return;
  let head = `HTTP/1.1 ${status} ${STATUS_CODES[status] ?? ''}\r\n`;
  // A cookie may be that of an account's session, which the agent must not get.
  const relayed = headersForClient(headers.without('set-cookie', 'content-length'), [], undefined);
  relayed.forEach((_, value, name) => (head += `${name}: ${value}\r\n`));
  socket.write(`${head}\r\n`, 'latin1');
}

function readsInterim({ request, headers }: Exchange): boolean {
  const userAgent = headers.first('user-agent');
  if (request.httpVersion !== '1.1') return false;
  // Neither Node's http nor Python's http.client names itself, but Python's always sends Accept-Encoding.
  return userAgent === undefined ? !headers.has('accept-encoding') : READS_INTERIM.test(userAgent);
}
