import { HeaderList } from '../http/headers.js';
import { isLoopback } from '../config/hosts.js';
import type { Settings } from '../config/schema.js';
import { freshnessSeconds } from '../http/freshness.js';
import { download } from '../outbound/download.js';
import { Transport } from '../outbound/transport.js';
import { clip, Refusal } from '../refusal/refusal.js';
import type { Target } from '../http/target.js';
import { decodeText } from '../http/text.js';

export interface Retrieved {
  readonly status: number;
  readonly fields: HeaderList;
  readonly body: Buffer;
  /** How long the answer says that it may be kept. */
  readonly cacheSeconds: number | undefined;
}

/** An error's message, here and below, completes a sentence that starts with the document's name. */
export type Retrieve = (target: Target, accept: string, maxBytes: number) => Promise<Retrieved | Error>;

/** Fetches behind the address guard, unsigned, following no redirect. */
export function retriever(settings: Settings): Retrieve {
  return async (target, accept, maxBytes) => {
    // Fetches are minutes apart, so a pool would save nothing, and a caller has none to close.
    const transport = new Transport(settings);
    try {
      const timeoutMs = settings.limits.probeSeconds * 1000;
      const answer = await download(transport.send, {
        target,
        headers: new HeaderList(['Accept', accept]),
        maxBytes,
        timeoutMs,
      });
      if (answer instanceof Refusal) return new Error(`could not be fetched. ${explain(answer)}`);
      if (answer.truncated) return new Error(`is larger than ${maxBytes / 1024} KiB`);
      const cacheSeconds = freshnessSeconds(answer.headers, Date.now());
      return {
        status: answer.status,
        fields: answer.headers,
        body: answer.body,
        cacheSeconds,
      };
    } finally {
      transport.close();
    }
  };
}

function explain({ code, detail }: Refusal): string {
  const remedy = 'To allow it, list it in network.allowPrivate or pass --allow-private';
  return code === 'private-address' ? `${detail} ${remedy}` : detail.replace(/\.$/, '');
}

/** The text of a 200 answer. */
export function textOf({ status, fields, body }: Retrieved): string | Error {
  if (status === 200) return decodeText(body);
  const location = status >= 300 && status < 400 && fields.get('location');
  const redirect = location ? `; its redirect to ${JSON.stringify(clip(location))} is not followed` : '';
  return new Error(`answered ${status}, not 200${redirect}`);
}

/** Keys or addresses that came over plain http could be anyone's. */
export function isAuthenticated({ origin }: Target): boolean {
  return origin.secure || isLoopback(origin.hostname);
}
