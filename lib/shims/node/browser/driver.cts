// ChromeDriver starts browsers by itself, where no shim sees it. So each request for a session is changed on its
// way to the driver, to name a script that starts the browser through the launcher.
import { once } from 'node:events';
import { statSync } from 'node:fs';
import http from 'node:http';
import { type AddressInfo, connect, createServer } from 'node:net';
import { delimiter, dirname, join, resolve } from 'node:path';
import { type Duplex, pipeline } from 'node:stream';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { notice } from '../notes.cjs';
import type { OwnPorts } from '../own-ports.cjs';

interface BrowserOptions {
  binary?: string;
  args?: string[];
  debuggerAddress?: string;
}
type Capabilities = Record<string, BrowserOptions | undefined>;
interface NewSession {
  capabilities?: { alwaysMatch?: Capabilities; firstMatch?: Capabilities[] };
  desiredCapabilities?: Capabilities;
}

const HOST = '127.0.0.1';
const CHROME = {
  key: 'goog:chromeOptions',
  names: ['chrome', 'google-chrome', 'chromium', 'chromium-browser'],
  folders: ['/opt/google/chrome'],
  onMac: '/Applications/Google Chrome.app/Contents/MacOS/Google Chrome',
};
const EDGE = {
  key: 'ms:edgeOptions',
  names: ['msedge', 'microsoft-edge'],
  folders: ['/opt/microsoft/msedge'],
  onMac: '/Applications/Microsoft Edge.app/Contents/MacOS/Microsoft Edge',
};

export async function freePort(): Promise<number> {
  const probe = createServer().listen(0, HOST);
  await once(probe, 'listening');
  const { port } = probe.address() as AddressInfo;
  await once(probe.close(), 'close');
  return port;
}

/** Passes what arrives on `port` to the driver. Clients take an open port for a ready driver, so it waits for that. */
export async function listenForDriver(
  driver: string,
  port: number,
  realPort: number,
  ownPorts: OwnPorts,
): Promise<void> {
  while (!(await accepts(realPort))) await sleep(20);

  const forward = async (request: http.IncomingMessage, response: http.ServerResponse): Promise<void> => {
    const { method, url: path = '', headers } = request;
    const isNew = method === 'POST' && /\/session\/?$/.test(path);
    const body = isNew && JSON.stringify(adapted((await json(request)) as NewSession, driver, ownPorts));
    if (body) {
      headers['content-length'] = String(Buffer.byteLength(body));
      delete headers['transfer-encoding'];
    }
    const sent = http.request({ host: HOST, port: realPort, method, path, headers, agent: false });
    if (body) sent.end(body);
    else request.pipe(sent);
    const [answer] = (await once(sent, 'response')) as [http.IncomingMessage];
    pipeline(answer, response.writeHead(answer.statusCode!, answer.rawHeaders), () => {});
  };
  const server = http.createServer({ keepAliveTimeout: 0, requestTimeout: 0 }, (request, response) => {
    forward(request, response).catch(({ message }: Error) => {
      const value = { error: 'unknown error', message: `goodguest: ${message}`, stacktrace: '' };
      response.writeHead(500, { 'Content-Type': 'application/json' }).end(JSON.stringify({ value }));
    });
  });
  // WebDriver BiDi is a WebSocket.
  server.on('upgrade', ({ url, headers }: http.IncomingMessage, client: Duplex) => {
    const fields = Object.entries(headers).map(([name, value]) => `${name}: ${String(value)}\r\n`);
    const socket = connect(realPort, HOST);
    socket.write(`GET ${url} HTTP/1.1\r\n${fields.join('')}\r\n`);
    pipeline(client, socket, client, () => {});
  });
  await once(server.listen(port, HOST), 'listening');
}

function accepts(port: number): Promise<boolean> {
  const socket = connect(port, HOST);
  return once(socket, 'connect')
    .then(
      () => true,
      () => false,
    )
    .finally(() => socket.destroy());
}

function adapted(session: NewSession, driver: string, ownPorts: OwnPorts): NewSession {
  const { key, names, folders, onMac } = /msedgedriver[^/]*$/.test(driver) ? EDGE : CHROME;
  const places = [dirname(driver), ...(process.env.PATH ?? '').split(delimiter), ...folders];
  const usual = [...names.flatMap((name) => places.map((place) => resolve(place, name))), onMac];

  const { capabilities = {}, desiredCapabilities } = session;
  const { firstMatch } = capabilities;
  const alwaysMatch = (capabilities.alwaysMatch ??= {});
  // A capability may not stand both in `alwaysMatch` and in an entry of `firstMatch`.
  const holders = alwaysMatch[key] || !firstMatch?.length ? [alwaysMatch] : firstMatch;
  for (const holder of desiredCapabilities ? [...holders, desiredCapabilities] : holders) {
    const { binary, args = [], debuggerAddress } = (holder[key] ??= {});
    if (debuggerAddress) {
      const { hostname, port } = new URL(`http://${debuggerAddress}`);
      if (!ownPorts.has(hostname, Number(port))) notice('outside-browser', debuggerAddress);
      continue;
    }
    const browser = (binary ? [resolve(binary)] : usual).find(isFile);
    if (!browser) throw new Error(`cannot find ${binary || `a browser named ${names.join(' or ')}`}`);
    const script = join(__dirname, 'chromium');
    Object.assign(holder[key], { binary: script, args: [...args, `--goodguest-browser=${browser}`] });
  }
  return session;
}

function isFile(path: string): boolean {
  try {
    return statSync(path).isFile();
  } catch {
    return false;
  }
}
