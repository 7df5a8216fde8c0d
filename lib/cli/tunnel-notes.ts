import type { AuditRecord } from '../audit/record.js';
import { warn } from '../config/errors.js';
import { parseUrl } from '../http/target.js';

const MAX_HOSTS = 100;

/** Tells the operator of `serve`, once for each host, what to do about a client that asks for a tunnel. */
export class TunnelNotes {
  readonly #hosts = new Set<string>();

  constructor(private readonly print = warn) {}

  add({ code, url }: Pick<AuditRecord, 'code' | 'url'>): void {
    if (code !== 'tunnel-refused' || this.#hosts.size > MAX_HOSTS) return;
    const host = parseUrl(url)?.origin.hostname;
    if (!host || this.#hosts.has(host)) return;
    this.#hosts.add(host);
    this.print(
      this.#hosts.size > MAX_HOSTS
        ? `Tunnels to more than ${MAX_HOSTS} hosts were refused. The audit log has the rest, as tunnel-refused.`
        : `Refused a tunnel (CONNECT) to ${host}, since proxy variables alone do not carry https. Start the client after eval "$(goodguest env --proxy URL)", or with "goodguest run". Go, Java and Rust need a recipe: docs/reference/clients.md#recipes`,
    );
  }
}
