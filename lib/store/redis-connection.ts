import { isIP } from 'node:net';
import { Redis } from 'iovalkey';
import { messageOf } from '../config/errors.js';

export const PATIENCE_MS = 1000;
const KEEP_ALIVE_MS = 5000;
const CHANNEL = '__redis__:invalidate';

/** A command on it fails at once while the server is down, and is never sent late. */
export function connect(url: string): Redis {
  const { protocol, hostname } = new URL(url);
  const isName = !hostname.startsWith('[') && !isIP(hostname);
  return new Redis(url, {
    // The client's defaults are IPv4 alone and no SNI, by which hosted services route.
    family: 0,
    familyFallback: { enabled: false },
    tls: protocol === 'rediss:' && isName ? { servername: hostname } : undefined,
    keepAlive: KEEP_ALIVE_MS,
    enableOfflineQueue: false,
    autoResendUnfulfilledCommands: false,
    autoResubscribe: false,
    maxRetriesPerRequest: 0,
    connectTimeout: 2 * PATIENCE_MS,
    disconnectTimeout: 0,
    retryStrategy: (attempts) => Math.min(attempts * 100, PATIENCE_MS),
    reconnectOnError: ({ message }) => message.startsWith('READONLY'),
  });
}

/** Every key of the proxy's has a lifetime, so the `volatile-` policies can drop it too. */
export function evictionWarning(info: string): string | undefined {
  const policy = /^maxmemory_policy:(\S+)/m.exec(info)?.[1];
  return policy && policy !== 'noeviction' && /^maxmemory:[1-9]/m.test(info)
    ? `The store's maxmemory-policy is ${policy}, so it can drop turns and pauses when it is full. Set it to noeviction.`
    : undefined;
}

/**
 * Hears from the server of each key that changes under a prefix. The server itself announces them
 * (CLIENT TRACKING), so a writer need not know that anyone listens.
 */
export class KeyTracker {
  readonly #redis: Redis;
  #isTracking = false;
  #hasWarned = false;
  /** Settles once the first try to track has succeeded or failed. */
  readonly started: Promise<void>;

  /** `onChange` gets no key when changes may have been missed. */
  constructor(url: string, prefix: string, onChange: (key?: string) => void, warn: (line: string) => void) {
    const redis = (this.#redis = connect(url));
    redis.on('messageBuffer', (_channel: Buffer, keys: Buffer[] | null) => {
      if (keys) for (const key of keys) onChange(key.toString().slice(prefix.length));
      else onChange();
    });
    redis.on('close', () => (this.#isTracking = false));
    const track = async (): Promise<void> => {
      try {
        await redis.client('TRACKING', 'ON', 'REDIRECT', await redis.client('ID'), 'BCAST', 'PREFIX', prefix);
        await redis.subscribe(CHANNEL);
        this.#isTracking = true;
      } catch (error) {
        if (redis.status !== 'ready') return;
        if (!this.#hasWarned)
          warn(
            `The store does not announce its changes (${messageOf(error)}), so it is asked for each request.`,
          );
        this.#hasWarned = true;
      }
      onChange();
    };
    this.started = new Promise((resolve) => {
      redis.on('error', () => resolve()).on('ready', () => void track().then(resolve));
    });
  }

  get isTracking(): boolean {
    return this.#isTracking;
  }

  /** For when the server has gone silent, or has been replaced. */
  reconnect(): void {
    if (this.#redis.status === 'ready') this.#redis.disconnect(true);
  }

  close(): void {
    this.#redis.disconnect();
  }
}
