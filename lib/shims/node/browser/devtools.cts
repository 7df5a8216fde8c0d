import { PassThrough, type Readable, Writable } from 'node:stream';

interface Message {
  readonly id?: number;
  readonly sessionId?: string;
  readonly method?: string;
  readonly params?: Record<string, unknown>;
  readonly result?: unknown;
  readonly error?: { readonly message: string };
}

/** Sends a command of the DevTools protocol, and resolves to its result. */
export type Session = <Result = unknown>(method: string, params?: object) => Promise<Result>;

type Listener = (method: string, params: unknown) => void;

const TERMINATOR = Buffer.of(0);

/**
 * Chromium's debugging pipe, which carries JSON messages that each end in a zero byte. The bridge has it
 * alone until `release()`, and from then on only its own sessions, so its ids never meet the agent's.
 */
export class DevToolsPipe {
  readonly #commands: Writable;
  readonly #pending = new Map<number, (message: Message) => void>();
  readonly #sessions = new Map<string, (message: Message) => void>();
  #lastId = 0;
  #agent?: { readonly commands: Writable; readonly answers: PassThrough };
  #isReleased = false;
  #isClosed = false;

  constructor(commands: Writable & Readable, answers: Readable) {
    this.#commands = commands;
    // A browser that has gone shows in 'close', below.
    commands.on('error', () => {}).resume();
    answers.on('error', () => {});
    answers.on(
      'data',
      splitMessages((message) => this.#receive(message)),
    );
    answers.on('close', () => {
      this.#isClosed = true;
      for (const settle of this.#pending.values()) settle({ error: { message: 'The browser has closed' } });
      this.#agent?.answers.end();
    });
  }

  /** The two ends that the agent gets in place of the real ones. */
  share(): [Writable, Readable] {
    const forward = splitMessages((message) => this.#write(withoutContextProxy(message)));
    const commands = new Writable({
      write(chunk: Buffer, _encoding, done) {
        forward(chunk);
        done();
      },
    });
    commands.on('close', () => this.#commands.end()).cork();
    this.#agent = { commands, answers: new PassThrough() };
    return [commands, this.#agent.answers];
  }

  /** Opens a session with the browser as a whole, which the agent does not see. */
  async openSession(listener: Listener): Promise<Session> {
    const { sessionId } = await this.#send<{ sessionId: string }>('Target.attachToBrowserTarget');
    this.#sessions.set(sessionId, ({ method = '', params }) => listener(method, params));
    return (method, params) => this.#send(method, params, sessionId);
  }

  /** Lets the agent's commands through. */
  release(): void {
    this.#isReleased = true;
    this.#agent?.commands.uncork();
  }

  #send<Result>(method: string, params?: object, sessionId?: string): Promise<Result> {
    if (this.#isClosed) return Promise.reject(new Error('The browser has closed'));
    const id = ++this.#lastId;
    this.#write(Buffer.from(JSON.stringify({ id, method, params, sessionId })));
    return new Promise((resolve, reject) => {
      this.#pending.set(id, ({ result, error }) => {
        this.#pending.delete(id);
        if (error) reject(new Error(error.message));
        else resolve(result as Result);
      });
    });
  }

  #write(message: Buffer): void {
    this.#commands.write(message);
    this.#commands.write(TERMINATOR);
  }

  #receive(bytes: Buffer): void {
    // Most messages are the agent's, and some are screenshots, so they are not parsed.
    const mayBeOurs = !this.#isReleased || [...this.#sessions.keys()].some((id) => bytes.includes(id));
    const message = mayBeOurs ? (JSON.parse(bytes.toString()) as Message) : {};
    const onEvent = this.#sessions.get(message.sessionId ?? '');
    if (this.#isReleased && !onEvent) this.#agent?.answers.write(Buffer.concat([bytes, TERMINATOR]));
    else if (message.id === undefined) onEvent?.(message);
    else this.#pending.get(message.id)?.(message);
  }
}

function splitMessages(onMessage: (message: Buffer) => void): (chunk: Buffer) => void {
  let parts: Buffer[] = [];
  return (chunk) => {
    let start = 0;
    for (let end; (end = chunk.indexOf(0, start)) >= 0; start = end + 1) {
      const message = Buffer.concat([...parts, chunk.subarray(start, end)]);
      parts = [];
      onMessage(message);
    }
    parts.push(chunk.subarray(start));
  };
}

/** A context with a proxy of its own would have a way out for what the bridge misses. */
function withoutContextProxy(bytes: Buffer): Buffer {
  if (!bytes.includes('"Target.createBrowserContext"')) return bytes;
  const message = JSON.parse(bytes.toString()) as Message;
  if (message.method !== 'Target.createBrowserContext') return bytes;
  const params = { ...message.params, proxyServer: undefined, proxyBypassList: undefined };
  return Buffer.from(JSON.stringify({ ...message, params }));
}
