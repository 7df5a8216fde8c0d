// Each client makes one request, and says how it ended: a status, a refusal's code, `cut`, `left` or `hung`.
import { once } from 'node:events';
import http from 'node:http';
import net from 'node:net';
import { sleep } from '../../test/support/wait.js';
import { AGENTS, authorizationOf, secretOf } from './agents.js';

const PATIENCE_MS = 30_000;

/** Reads the whole answer, after a pause if `stallMs` is given. It tells the site who asks, and through which proxy. */
export const patient =
  ({ method = 'GET', agent = 'reader', fields, body, stallMs } = {}) =>
  async (proxy, url) => {
    const signal = AbortSignal.timeout(PATIENCE_MS);
    const headers = {
      host: new URL(url).host,
      'accept-encoding': 'gzip',
      'proxy-authorization': authorizationOf(agent),
      // The cache would take a header of the soak's own for a secret, and share nothing.
      'x-request-id': `${agent} ${proxy.name}`,
      ...fields,
    };
    const request = http.request(proxy.url, { agent: proxy.pool, method, path: url, headers, signal });
    let id;
    try {
      const [response] = await once(request.on('error', () => {}).end(body), 'response');
      id = response.headers['goodguest-id'];
      if (stallMs) await sleep(stallMs);
      const whole = Buffer.concat(await response.toArray());
      return {
        id,
        agent,
        headers: response.headers,
        body: whole,
        ending: response.headers['goodguest-refusal'] ?? String(response.statusCode),
      };
    } catch {
      return { id, ending: signal.aborted ? 'hung' : 'cut' };
    }
  };

/** Any one of the agents. Two times in three it sends its secret, in the fields that `fieldsWith` gives. */
export const anyAgent =
  (fieldsWith) =>
  (proxy, url, { random }) => {
    const agent = random.pick(Object.keys(AGENTS));
    const fields = fieldsWith && random.below(3) > 0 ? fieldsWith(secretOf(agent)) : {};
    return patient({ agent, fields })(proxy, url);
  };

export const head = (url, { method = 'GET', version = '1.1', fields = '' } = {}) =>
  `${method} ${url} HTTP/${version}\r\nHost: ${new URL(url).host}\r\n` +
  `Proxy-Authorization: ${authorizationOf('reader')}\r\n${fields}\r\n`;

function connect(proxy, text) {
  const socket = net.connect({ host: '127.0.0.1', port: new URL(proxy.url).port, allowHalfOpen: true });
  socket.on('error', () => {});
  socket.write(text);
  return socket;
}

/** Sends `compose(url)` as it is, and reads until the proxy closes. Only a reset or a length can show it a cut. */
export const literal = (compose) => async (proxy, url) => {
  const socket = connect(proxy, compose(url));
  const chunks = [];
  let isHung = false;
  socket.on('data', (chunk) => chunks.push(chunk));
  // Node takes a reset that comes with the last data for a clean end. A write tells the two apart.
  socket.on('end', () => socket.end('\r\n'));
  socket.setTimeout(PATIENCE_MS, () => {
    isHung = true;
    socket.destroy();
  });
  const wasReset = await new Promise((resolve) => socket.on('close', resolve));

  const answer = Buffer.concat(chunks);
  const bodyAt = answer.indexOf('\r\n\r\n') + 4;
  const field = (name) =>
    new RegExp(`^${name}: (\\S+)`, 'im').exec(answer.toString('latin1', 0, bodyAt))?.[1];
  const [id, length, body] = [field('goodguest-id'), field('content-length'), answer.subarray(bodyAt)];
  if (isHung) return { id, ending: 'hung' };
  if (bodyAt < 4 || (length ? body.length < Number(length) : wasReset)) return { id, ending: 'cut' };
  return { id, body, ending: field('goodguest-refusal') ?? answer.toString('latin1', 9, 12) };
};

/** Sends `compose(url)`, reads nothing, and within `withinMs` closes or resets the connection. */
export const leaving =
  (withinMs, compose = head) =>
  async (proxy, url, { random }) => {
    const socket = connect(proxy, compose(url));
    await sleep(random.below(withinMs));
    if (socket.connecting || random.below(2) === 0) socket.destroy();
    else socket.resetAndDestroy();
    return { ending: 'left' };
  };
