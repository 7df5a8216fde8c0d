import { Agent, type ClientRequest, type IncomingMessage } from 'node:http';
import type { Socket } from 'node:net';
import httpProxy from 'http-proxy';
import { Body } from './answer.js';
import type { Connection, Message } from './connection.js';
import { Failure, failureOf } from './failure.js';
import { Fields } from './fields.js';
import type { Speaker } from './outbound.js';
import type { Listener } from './receiver.js';

type Splice = (answer: { headers: object }, site: Socket, head: Buffer) => void;

/**
 * A WebSocket between a client and a site, by http-proxy. That library would pass on the site's answer
 * unseen, so its listeners are taken over: the answer goes down the normal path, and only `open` joins the two.
 */
export class WebSocketRelay {
  readonly #client: Socket;
  #open: ((fields: readonly string[]) => void) | undefined;

  constructor(client: Socket) {
    this.#client = client;
  }

  readonly speak: Speaker = (connection, message, listener) => {
    const { socket } = connection;
    const handshake = this.#begin(connection, message);
    const [splice] = handshake.listeners('upgrade') as Splice[];
    for (const event of ['upgrade', 'response', 'error']) handshake.removeAllListeners(event);
    socket.once('close', () => listener.done());
    handshake.once('finish', () => listener.sent());
    handshake.setTimeout(message.firstByteMs, () =>
      handshake.destroy(Object.assign(new Error(), { code: 'ETIMEDOUT' })),
    );
    handshake.on('error', (error) => listener.answered(failureOf(error)));
    handshake.on('response', (answer) => {
      const body = announce(answer, socket, message, listener);
      answer.on('data', (chunk: Buffer) => body.push(chunk) || answer.pause());
      answer
        .on('end', () => body.finish())
        .on('error', () => body.finish(new Failure('the answer was cut short')));
      answer.on('close', () => socket.destroy());
    });
    handshake.on('upgrade', (answer, _socket, head) => {
      const body = announce(answer, socket, message, listener);
      socket.once('close', () => body.finish());
      this.#open = (fields) => {
        splice?.({ headers: groupByName(fields) }, socket, head);
        socket.setTimeout(message.idleMs, () => socket.destroy());
        if (socket.destroyed) this.#client.destroySoon();
        else socket.once('close', () => this.#client.destroySoon());
      };
    });
  };

  /** Answers the client with 101 and these fields, then relays frames both ways until either side closes. */
  open(fields: readonly string[]): void {
    this.#open?.(fields);
  }

  #begin({ socket, origin }: Connection, { path, headers }: Message): ClientRequest {
    const fields = {
      ...groupByName(headers),
      host: origin.authority,
      connection: 'Upgrade',
      upgrade: 'websocket',
    };
    const request = { method: 'GET', url: '/', headers: fields } as IncomingMessage;
    // The socket is already guarded and, for https, already TLS.
    const agent = Object.assign(new Agent(), { createConnection: () => socket });
    const proxy = httpProxy.createProxyServer({
      target: { host: origin.hostname, port: origin.port },
      agent,
      toProxy: true,
    });
    let handshake!: ClientRequest;
    // http-proxy would merge the slashes of a path that it was given.
    proxy.on('proxyReqWs', (begun) => (handshake = Object.assign(begun, { path })));
    proxy.ws(request, this.#client, Buffer.alloc(0), {}, () => this.#client.destroy());
    return handshake;
  }
}

function announce(
  answer: IncomingMessage,
  socket: Socket,
  { introduction }: Message,
  listener: Listener,
): Body {
  const { statusCode: status = 0, statusMessage: reason = '', rawHeaders } = answer;
  const fields = new Fields(rawHeaders);
  const body = new Body({ resume: () => answer.resume(), abort: () => socket.destroy() });
  const isValid = status >= 200 || (status === 101 && fields.get('upgrade')?.toLowerCase() === 'websocket');
  if (!isValid) socket.destroy();
  listener.answered(
    isValid ? { status, reason, fields, body, introduction } : new Failure('the answer is not valid HTTP'),
  );
  return body;
}

function groupByName(flat: readonly string[]): Record<string, string[]> {
  const groups = new Map<string, string[]>();
  for (let index = 0; index < flat.length; index += 2) {
    const name = flat[index]?.toLowerCase() ?? '';
    groups.set(name, [...(groups.get(name) ?? []), flat[index + 1] ?? '']);
  }
  return Object.fromEntries(groups);
}
