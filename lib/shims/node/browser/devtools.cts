import type { Readable, Writable } from 'node:stream';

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
/** Far above the ids of an agent's commands. */
const FIRST_ID = 2 ** 30;
/** Chromium ends each message of a session with its id. */
const SESSION_ID = /"sessionId":"(\w+)"}$/;

/** Chromium's debugging pipe, which carries JSON messages that each end in a zero byte. */
export class DevToolsPipe {
  readonly #pending = new Map<number, { sessionId?: string; settle: (message: Message) => void }>();
  readonly #listeners = new Map<string, Listener>();
  #lastId = FIRST_ID;
  #agent?: Writable;

  constructor(
    private readonly commands: Writable,
    answers: Readable,
  ) {
    // A browser that has gone ends the launcher.
    commands.on('error', () => {});
    readMessages(answers, (message) => this.#receive(message));
  }

  /** Joins the agent's own two ends to the pipe. The browser closes when the agent closes them. */
  share(commands: Readable, answers: Writable): void {
    this.#agent = answers.on('error', () => {});
    readMessages(commands, (message) => this.#write(withoutContextProxy(message)));
    commands.on('close', () => this.commands.end());
  }

  /** Opens a session with the browser as a whole. This must come before `share()`. */
  async openSession(listener: Listener): Promise<Session> {
    return this.adopt(await this.#send('Target.attachToBrowserTarget'), listener);
  }

  /** Makes a session that the bridge has opened its own, so that the agent does not see it. */
  adopt({ sessionId }: { sessionId: string }, listener: Listener = () => {}): Session {
    this.#listeners.set(sessionId, listener);
    return (method, params) => this.#send(method, params, sessionId);
  }

  #send<Result>(method: string, params?: object, sessionId?: string): Promise<Result> {
    if (sessionId && !this.#listeners.has(sessionId))
      return Promise.reject(new Error('The target has closed'));
    const id = ++this.#lastId;
    this.#write(Buffer.from(JSON.stringify({ id, method, params, sessionId })));
    return new Promise((resolve, reject) => {
      const settle = ({ result, error }: Message): void => {
        this.#pending.delete(id);
        if (error) reject(new Error(error.message));
        else resolve(result as Result);
      };
      this.#pending.set(id, { sessionId, settle });
    });
  }

  #write(message: Buffer): void {
    this.commands.write(Buffer.concat([message, TERMINATOR]));
  }

  #receive(bytes: Buffer): void {
    // Most messages are the agent's, and some are screenshots, so they are not parsed.
    const [, sessionId = ''] = SESSION_ID.exec(bytes.subarray(-64).toString()) ?? [];
    const listener = this.#listeners.get(sessionId);
    const isAnswerToUs = Number(/^{"id":(\d+)/.exec(bytes.subarray(0, 20).toString())?.[1]) > FIRST_ID;
    if (!listener && !isAnswerToUs) return void this.#agent?.write(Buffer.concat([bytes, TERMINATOR]));
    const message = JSON.parse(bytes.toString()) as Message;
    if (message.id !== undefined) this.#pending.get(message.id)?.settle(message);
    else if (message.method === 'Target.detachedFromTarget') this.#close(String(message.params?.sessionId));
    else listener?.(message.method ?? '', message.params);
  }

  #close(closed: string): void {
    this.#listeners.delete(closed);
    for (const { sessionId, settle } of this.#pending.values())
      if (sessionId === closed) settle({ error: { message: 'The target has closed' } });
  }
}

function readMessages(source: Readable, onMessage: (message: Buffer) => void): void {
  let parts: Buffer[] = [];
  source.on('error', () => {});
  source.on('data', (chunk: Buffer) => {
    let start = 0;
    for (let end; (end = chunk.indexOf(0, start)) >= 0; start = end + 1) {
      const message = Buffer.concat([...parts, chunk.subarray(start, end)]);
      parts = [];
      onMessage(message);
    }
    parts.push(chunk.subarray(start));
  });
}

/** The relay could not stand in for a context's proxy that speaks SOCKS or TLS, or that is in `NO_PROXY`. */
function withoutContextProxy(bytes: Buffer): Buffer {
  if (!bytes.includes('"Target.createBrowserContext"')) return bytes;
  const message = JSON.parse(bytes.toString()) as Message;
  if (message.method !== 'Target.createBrowserContext') return bytes;
  const params = { ...message.params, proxyServer: undefined, proxyBypassList: undefined };
  return Buffer.from(JSON.stringify({ ...message, params }));
}
