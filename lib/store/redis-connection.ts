import { isIP } from 'node:net';
import { Redis, type RedisOptions } from 'iovalkey';
import { messageOf } from '../config/errors.js';
import type { StoreAddress } from '../config/store-url.js';

export const PATIENCE_MS = 1000;
const RECONNECT_MS = 200;
const HANDSHAKE_MS = 5000;
const KEEP_ALIVE_MS = 5000;
const CHANNEL = '__redis__:invalidate';

const OPTIONS = {
  // The client's default is IPv4 alone.
  family: 0,
  familyFallback: { enabled: false },
  keepAlive: KEEP_ALIVE_MS,
  enableOfflineQueue: false,
  autoResendUnfulfilledCommands: false,
  autoResubscribe: false,
  maxRetriesPerRequest: 0,
  connectTimeout: 2 * PATIENCE_MS,
  disconnectTimeout: 0,
  retryStrategy: () => RECONNECT_MS,
} satisfies RedisOptions;

/** A command on it fails at once while the server is down, and is never sent late. */
export function connect(address: StoreAddress): Redis {
  const redis = address.url ? connectDirectly(address.url) : connectThroughSentinels(address);
  // The client would wait for ever on a server that accepts the connection and then hangs.
  let timer: NodeJS.Timeout | undefined;
  const stopTimer = (): void => clearTimeout(timer);
  const startTimer = (): void =>
    void (timer = setTimeout(() => redis.disconnect(true), HANDSHAKE_MS).unref());
  return redis.on('connect', startTimer).on('ready', stopTimer).on('close', stopTimer);
}

function connectDirectly({ href, protocol, hostname }: URL): Redis {
  // Hosted services route by the name in the TLS handshake, which the client does not send by itself.
  const sendsName = protocol === 'rediss:' && !hostname.startsWith('[') && !isIP(hostname);
  return new Redis(href, { ...OPTIONS, tls: sendsName ? { servername: hostname } : undefined });
}

function connectThroughSentinels({ sentinel, username, password }: StoreAddress): Redis {
  const redis = new Redis({
    ...OPTIONS,
    ...sentinel,
    username,
    password,
    // With this user name, the password also satisfies a Sentinel that requires none.
    sentinelUsername: password && 'default',
    sentinelPassword: password,
    sentinelCommandTimeout: PATIENCE_MS,
    sentinelRetryStrategy: () => RECONNECT_MS,
    sentinelReconnectStrategy: () => PATIENCE_MS,
    failoverDetector: true,
  });
  // The client gives up for good if it hears of a failover while it is asking for the primary.
  return redis.on('end', () => void redis.connect().catch(() => {}));
}

export function disconnect(redis: Redis): void {
  redis.removeAllListeners('end').disconnect();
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
  constructor(
    address: StoreAddress,
    prefix: string,
    onChange: (key?: string) => void,
    warn: (line: string) => void,
  ) {
    const redis = (this.#redis = connect(address));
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
        if ((error as Error).name !== 'ReplyError') return;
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
    disconnect(this.#redis);
  }
}
