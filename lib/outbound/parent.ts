import { type IncomingMessage, request as httpRequest } from 'node:http';
import type { Socket } from 'node:net';
import { unescape } from 'node:querystring';
import { LRUCache } from 'lru-cache';
import { type Address, formatAddress } from '../config/hosts.js';
import { VERSION } from '../config/package.js';
import { HeaderList } from '../http/headers.js';
import type { HttpResponse } from '../http/message.js';
import type { Origin } from '../http/target.js';
import { UpstreamFailure } from '../refusal/failure.js';
import { Refusal } from '../refusal/refusal.js';
import type { WireRequest } from './connection.js';

const NO_TUNNEL_MS = 600_000;

const REMEDIES = {
  credentials: 'Tell the operator, who can correct the name and password in network.parentProxy.',
  denied:
    "Use another source, or ask the operator to change the parent proxy's rules. Retrying will not help.",
  failed: 'Retrying later may help. If it lasts, tell the operator, who can check the parent proxy.',
};

/** The parent proxy's doing. It is no `UpstreamFailure`, so it is never held against a site. */
export class ParentRefusal extends Refusal {
  constructor(
    what: string,
    /** The parent's answer, if it gave one. */
    readonly answer?: Pick<HttpResponse, 'status' | 'headers'>,
  ) {
    const status = answer?.status ?? 500;
    const remedy = REMEDIES[status === 407 ? 'credentials' : status < 500 ? 'denied' : 'failed'];
    super('upstream-failed', `The parent proxy (network.parentProxy) ${what}.`, {
      title: 'Parent proxy refused or failed',
      remedy,
    });
  }

  /** The parent says, in Squid's way or that of RFC 9209, that it reached the host and found the port closed. */
  get isPortClosed(): boolean {
    const headers = this.answer?.headers;
    // ECONNREFUSED is 111 on Linux and 61 on the BSDs.
    return (
      /^ERR_CONNECT_FAIL (111|61)$/.test(headers?.get('x-squid-error') ?? '') ||
      /;\s*error=connection_refused\b/.test(headers?.get('proxy-status') ?? '')
    );
  }
}

/** For what went wrong between the proxy and its parent, which would otherwise be taken for the site's failure. */
export function blameParent<Result>(result: Result): Result | ParentRefusal {
  return result instanceof UpstreamFailure ? new ParentRefusal(`failed: ${result.cause}`) : result;
}

/** The HTTP proxy through which the operator's network reaches the web. */
export class Parent implements Address {
  readonly host: string;
  readonly port: number;
  readonly #credentials: Record<string, string>;
  /** Plain origins to which it refused a tunnel. Squid, by default, opens one only to port 443. */
  readonly #withoutTunnel = new LRUCache<string, true>({ max: 4096, ttl: NO_TUNNEL_MS });
  #relaysUnmarked = false;

  constructor(url: string) {
    const { hostname, port, username, password } = new URL(url);
    this.host = hostname.replace(/^\[|\]$/g, '');
    this.port = Number(port || 80);
    const basic = Buffer.from(`${unescape(username)}:${unescape(password)}`).toString('base64');
    this.#credentials = username || password ? { 'Proxy-Authorization': `Basic ${basic}` } : {};
  }

  /** Asks for a tunnel on an open connection to the parent. It rejects if that connection breaks. */
  tunnel(socket: Socket, { hostname: host, port }: Origin): Promise<ParentRefusal | undefined> {
    const path = formatAddress({ host, port });
    const headers = {
      Host: path,
      'User-Agent': `goodguest/${VERSION}`,
      Connection: 'keep-alive',
      ...this.#credentials,
    };
    return new Promise((resolve, reject) => {
      httpRequest({ method: 'CONNECT', path, headers, createConnection: () => socket })
        .on('error', reject)
        .on('connect', ({ statusCode: status = 0, rawHeaders }: IncomingMessage) => {
          if (status >= 200 && status < 300) return resolve(undefined);
          const answer = { status, headers: new HeaderList(rawHeaders) };
          resolve(new ParentRefusal(`answered ${status} when asked for a tunnel to ${path}`, answer));
        })
        .end();
    });
  }

  /** Whether requests to a plain origin are handed to the parent to relay, since it opens no tunnel there. */
  relays({ href }: Origin): boolean {
    return this.#withoutTunnel.has(href);
  }

  /** Takes note of a refused tunnel. True if the parent may still relay requests to that origin. */
  fallBackToRelay(origin: Origin, { answer }: ParentRefusal): boolean {
    const mayRelay = !origin.secure && [400, 403, 405, 501].includes(answer?.status ?? 0);
    if (mayRelay) this.#withoutTunnel.set(origin.href, true);
    return mayRelay;
  }

  /** A request for the parent to relay: RFC 9112 §3.2.2. */
  toRelay(request: WireRequest): WireRequest {
    const { target, headers } = request;
    return {
      ...request,
      target: { ...target, path: target.href },
      headers: headers.with(...Object.entries(this.#credentials).flat()),
    };
  }

  /**
   * Tells the parent's own answer from a site's that it relayed. A probe's answer is remembered, and a 403 to
   * robots.txt means "no rules", so that one is the site's only if it bears a mark of having been relayed.
   */
  refusalIn(response: HttpResponse, origin: Origin, isProbe: boolean): ParentRefusal | undefined {
    const { status, headers } = response;
    const isMarkedRelayed = headers.has('via') || headers.has('x-cache') || headers.has('cache-status');
    const isMarkedOwn = headers.has('x-squid-error') || /;\s*error=/.test(headers.get('proxy-status') ?? '');
    const isInDoubt = status === 403 || status >= 500;
    const isOwn =
      status === 407 ||
      (status >= 400 && isMarkedOwn) ||
      (isInDoubt && !isMarkedRelayed && (isProbe || !this.#relaysUnmarked));
    if (!isOwn && !isMarkedRelayed) this.#relaysUnmarked = true;
    const what = `answered ${status} when asked to relay a request to ${origin.authority}`;
    return isOwn ? new ParentRefusal(what, { status, headers }) : undefined;
  }
}
