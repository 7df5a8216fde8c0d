import { execFileSync } from 'node:child_process';
import { getDiffieHellman, X509Certificate } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import http from 'node:http';
import { connect } from 'node:net';
import { join } from 'node:path';
import { folder } from '../support/files.js';

const home = folder();
let serial = 0;

/** A certificate for `subject`, signed by `issuer` or else by itself. `key` is the file of a key to use again. */
export function certify(subject, { issuer, issuerUrl, name, key, rsa } = {}) {
  const [certFile, keyFile] = [join(home, `${++serial}.pem`), key ?? join(home, `${serial}.key`)];
  const newKey = rsa ? ['rsa:2048'] : ['ec', '-pkeyopt', 'ec_paramgen_curve:P-256'];
  const extensions = [
    `basicConstraints=CA:${name ? 'FALSE' : 'TRUE'}`,
    name && `subjectAltName=DNS:${name}`,
    issuerUrl && `authorityInfoAccess=caIssuers;URI:${issuerUrl}`,
  ];
  const args = [
    ['req', '-x509', '-nodes', '-days', '2', '-subj', `/CN=${subject}`, '-out', certFile],
    key ? ['-key', key] : ['-newkey', ...newKey, '-keyout', keyFile],
    issuer ? ['-CA', issuer.certFile, '-CAkey', issuer.keyFile] : [],
    extensions.filter(Boolean).flatMap((extension) => ['-addext', extension]),
  ];
  execFileSync('openssl', args.flat(), { stdio: 'ignore' });
  const cert = readFileSync(certFile);
  return { certFile, keyFile, cert, key: readFileSync(keyFile), der: new X509Certificate(cert).raw };
}

/** DH parameters in PEM, for one of the groups of RFC 2409 and RFC 3526. */
export function dhparam(group) {
  const field = (tag, body) =>
    Buffer.from([
      tag,
      ...(body.length > 255 ? [0x82, body.length >> 8] : body.length > 127 ? [0x81] : []),
      body.length & 255,
      ...body,
    ]);
  const der = field(0x30, [...field(2, [0, ...getDiffieHellman(group).getPrime()]), ...field(2, [2])]);
  return `-----BEGIN DH PARAMETERS-----\n${der.toString('base64')}\n-----END DH PARAMETERS-----\n`;
}

/** Starts `server` on loopback until the test ends, and returns its address. */
export async function listening(t, server) {
  server.on('connection', (socket) => t.teardown(() => socket.destroy()));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.teardown(() => server.close());
  return `127.0.0.1:${server.address().port}`;
}

/**
 * A parent proxy that reaches only the loopback addresses in `routes`, a map from "HOST:PORT". Its members may be
 * changed while it runs: `refuse` gives the head of an answer of its own, and `via` marks what it relays.
 */
export async function startParent(t, routes, { tunnelsAnywhere = false } = {}) {
  const parent = { seen: [], credentials: new Set(), refuse: () => undefined, via: { via: '1.1 parent' } };
  const refusalOf = (request, route) => {
    parent.seen.push(`${request.method} ${request.url}`);
    parent.credentials.add(request.headers['proxy-authorization']);
    const isDenied = request.method === 'CONNECT' && !tunnelsAnywhere && !request.url.endsWith(':443');
    const head =
      parent.refuse(request) ?? (isDenied ? '403 Forbidden' : route ? undefined : '502 Bad Gateway');
    if (head) request.socket.end(`HTTP/1.1 ${head}\r\nConnection: close\r\nContent-Length: 0\r\n\r\n`);
    return head;
  };
  const server = http.createServer((request, response) => {
    const [, host, port = 80, path] = /^http:\/\/([^:/]+)(?::(\d+))?(.*)/.exec(request.url);
    const route = routes[`${host}:${port}`];
    if (refusalOf(request, route)) return;
    const headers = { ...request.headers };
    delete headers['proxy-authorization'];
    const onward = http.request(`http://${route}`, { method: request.method, path, headers, agent: false });
    request.pipe(onward).on('response', (answer) => {
      answer.pipe(response.writeHead(answer.statusCode, { ...answer.headers, ...parent.via }));
    });
  });
  server.on('connect', (request, client) => {
    client.on('error', () => {});
    const route = routes[request.url];
    if (refusalOf(request, route)) return;
    const onward = connect(route.split(':')[1], '127.0.0.1', () => client.write('HTTP/1.1 200 OK\r\n\r\n'));
    client.on('close', () => onward.destroy());
    client
      .pipe(onward)
      .on('error', () => client.destroy())
      .pipe(client);
  });
  parent.address = await listening(t, server);
  return parent;
}
