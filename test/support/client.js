import { once } from 'node:events';
import http from 'node:http';
import net from 'node:net';
import { eventually } from './wait.js';

/** Starts a request to the listener at `url`, with `target` exactly as given in the request line. */
export function open(url, target, { method = 'GET', headers = {}, signal } = {}) {
  const { hostname, port } = new URL(url);
  return http.request({ host: hostname, port, method, path: target, headers, signal, agent: false });
}

/** One whole exchange. Rejects if the answer is cut short. A refusal's body is parsed as `problem`. */
export async function ask(url, target, options = {}) {
  // Once the answer has begun, its body reports a reset too.
  const request = open(url, target, options).on('error', () => {});
  const [response] = await once(request.end(options.body), 'response');
  const body = Buffer.concat(await response.toArray());
  const { statusCode: status, statusMessage: reason, headers, rawHeaders } = response;
  const code = headers['goodguest-refusal'];
  const problem = code && body.length > 0 ? JSON.parse(body) : undefined;
  return { status, reason, headers, rawHeaders, body, text: body.toString(), code, problem };
}

/** A raw connection. `say` writes bytes, and returns what is heard from then until `end` matches. */
export function dial(t, url) {
  const { hostname, port } = new URL(url);
  const socket = net.connect(port, hostname).setEncoding('latin1');
  let heard = '';
  socket.on('data', (text) => (heard += text)).on('error', () => {});
  t.teardown(() => socket.destroy());
  const say = (text, end = /\r\n\r\n/) => {
    heard = '';
    socket.write(text, 'latin1');
    return eventually(() => end.test(heard) && heard, `an answer that matches ${end}`);
  };
  return { socket, say };
}
