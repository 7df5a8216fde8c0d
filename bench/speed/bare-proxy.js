// The least that a forward proxy built on http-proxy can be: it checks, signs and logs nothing.
import http from 'node:http';
import https from 'node:https';
import httpProxy from 'http-proxy';

const agents = {
  'http:': new http.Agent({ keepAlive: true }),
  'https:': new https.Agent({ keepAlive: true }),
};
const proxy = httpProxy.createProxyServer();
proxy.on('error', (error, request, response) => response.destroy());

const [host, port] = process.argv[2].split(':');
http
  .createServer((request, response) => {
    const { origin, protocol } = new URL(request.url);
    proxy.web(request, response, { target: origin, agent: agents[protocol] });
  })
  .listen(port, host);
