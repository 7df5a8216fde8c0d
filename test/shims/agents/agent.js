// An agent that knows nothing of proxies: node agent.js CLIENT URL… prints "status body" for each URL.
// It POSTs to a URL that ends in /echo, and prints the first chunk of one that ends in /stream.
import { once } from 'node:events';
import http from 'node:http';
import https from 'node:https';
import { Readable } from 'node:stream';

const fromFetch = (response) => [response.status, response.body];
const fromUndici = (response) => [response.statusCode, response.body];

async function fromNode(request) {
  const [response] = await once(request, 'response');
  return [response.statusCode, response];
}

async function withDispatcher(url, options, make) {
  const undici = await import('undici');
  return fromUndici(await undici.request(url, { ...options, dispatcher: make(undici) }));
}

const moduleFor = (url) => (url.startsWith('https') ? https : http);

const clients = {
  fetch: async (url, options) => fromFetch(await fetch(url, { ...options, duplex: 'half' })),
  undici: (url, options) => withDispatcher(url, options, () => undefined),
  'undici-agent': (url, options) => withDispatcher(url, options, ({ Agent }) => new Agent({ allowH2: true })),
  'undici-proxy-agent': (url, options) =>
    withDispatcher(url, options, ({ EnvHttpProxyAgent }) => new EnvHttpProxyAgent()),
  'node-http': (url, { method, body }) => {
    const request = moduleFor(url).request(url, { method, agent: new (moduleFor(url).Agent)() });
    return fromNode(body ? body.pipe(request) : request.end());
  },
  axios: async (url, { method, body }) => {
    const { default: axios } = await import('axios');
    const response = await axios({ url, method, data: body, responseType: 'stream', validateStatus: null });
    return [response.status, response.data];
  },
  got: async (url, options) => {
    const { default: got } = await import('got');
    const stream = got.stream(url, { ...options, throwHttpErrors: false, http2: url.startsWith('https') });
    const [{ statusCode }] = await once(stream, 'response');
    return [statusCode, stream];
  },
  'node-fetch': async (url, options) => fromFetch(await (await import('node-fetch')).default(url, options)),
};

// A body that looks like a request must arrive as it was sent.
const upload = () => Readable.from(['GET /inner HTTP/1.1\r\n', 'end'].map((text) => Buffer.from(text)));

const [client, ...urls] = process.argv.slice(2);
for (const url of urls) {
  const options = url.endsWith('/echo') ? { method: 'POST', body: upload() } : { method: 'GET' };
  const [status, body] = await clients[client](url, options);
  let text = '';
  for await (const chunk of body) {
    text += Buffer.from(chunk);
    if (url.endsWith('/stream')) break;
  }
  console.log(JSON.stringify([status, text]));
}
