import { once } from 'node:events';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import type { Worker } from 'node:worker_threads';
import type { AuditRecord } from '../audit/record.js';
import { Outage } from '../config/errors.js';
import { startWorker } from '../config/package.js';
import type { Evidence } from '../refusal/refusal.js';
import { FileLock } from '../store/file-lock.js';
import { type ExplicitBounds, readBounds, withExplicit } from './bounds.js';
import { historyFolder } from './files.js';
import type { HistoryBatch } from './writer.js';
import type { WriteResult } from './writer-worker.js';

export interface HistoryDeps {
  readonly stateDir: string;
  /** With `keepDays` at 0, this process leaves the history alone. */
  readonly bounds: () => ExplicitBounds;
  /** The bytes of a document that is still in force, should the history have pruned it. */
  readonly recover: (document: Evidence) => Promise<Buffer | undefined>;
  readonly warn: (line: string) => void;
}

/** Lines wait as bytes. As strings they would survive into V8's old generation, which costs 30 MB in the benchmark. */
interface Chunk {
  readonly buffer: Buffer;
  length: number;
  lines: number;
}

const CHUNK_BYTES = 1 << 19;
const FLUSH_MS = 250;
const LAST_FLUSH_MS = 5000;
const LOCK_WAIT_MS = 1000;
/** How often an idle proxy prunes. */
const IDLE_MS = 3_600_000;
const MAX_UNWRITTEN_BYTES = 16 << 20;

/** Keeps every record, and the documents that they name. A request only adds to a buffer, which a worker writes. */
export class History {
  /** Records that could not be kept. */
  dropped = 0;
  readonly #deps: HistoryDeps;
  readonly #outage: Outage;
  readonly #lock: FileLock;
  readonly #idleTimer: NodeJS.Timeout;
  #areBoundsNew = false;
  /** Whether to call on the worker even with no record to write. */
  #isTidyingDue = false;
  #chunks: Chunk[] = [];
  readonly #spare: Buffer[] = [];
  #documents = new Map<string, Uint8Array>();
  #named = new Map<string, Evidence>();
  #unwrittenBytes = 0;
  #timer: NodeJS.Timeout | undefined;
  #worker: Worker | undefined;
  #writing: Promise<void> = Promise.resolve();
  #isClosed = false;

  constructor(deps: HistoryDeps) {
    this.#deps = deps;
    this.#outage = new Outage('The history', deps.warn);
    this.#lock = new FileLock(join(deps.stateDir, 'history.lock'));
    this.#idleTimer = setInterval(() => this.#tidy(), IDLE_MS).unref();
  }

  /** Call it once the settings are loaded, and after each reload. Bounds that are set count without any record. */
  applyBounds(): void {
    const { keepDays, keepMegabytes } = this.#deps.bounds();
    const [explicit, stored] = [{ keepDays, keepMegabytes }, readBounds(historyFolder(this.#deps.stateDir))];
    const isAnySet = (keepDays ?? keepMegabytes) !== undefined;
    if (!isAnySet || (stored && isDeepStrictEqual(stored, withExplicit(stored, explicit)))) return;
    this.#areBoundsNew = true;
    this.#tidy();
  }

  get isOn(): boolean {
    return !this.#isClosed && this.#deps.bounds().keepDays !== 0;
  }

  /** `line` is the record as JSON. */
  record({ terms = [] }: AuditRecord, line: string): void {
    if (!this.isOn) return;
    if (!this.#makeRoom(line.length)) return void this.dropped++;
    this.#append(line);
    for (const document of terms) if (document.sha256) this.#named.set(document.sha256, document);
  }

  keepDocument(sha256: string, bytes: Buffer): void {
    // A copy, since a message would carry all of a pooled buffer.
    if (this.isOn && !this.#documents.has(sha256) && this.#makeRoom(bytes.length))
      this.#documents.set(sha256, new Uint8Array(bytes));
  }

  /** Settles once all that was recorded so far is on disk, or has failed to be. */
  flush(): Promise<void> {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    return (this.#writing = this.#writing.then(() => this.#write()));
  }

  async close(): Promise<void> {
    // The second flush is for documents that the first found missing.
    const flushed = this.flush().then(() => this.flush());
    await Promise.race([flushed, once(AbortSignal.timeout(LAST_FLUSH_MS), 'abort')]);
    this.#isClosed = true;
    clearInterval(this.#idleTimer);
    await this.#worker?.terminate();
    this.#lock.close();
  }

  #tidy(): void {
    this.#isTidyingDue = this.isOn;
    void this.flush();
  }

  #append(line: string): void {
    const maxBytes = 3 * line.length + 1;
    let chunk = this.#chunks.at(-1);
    if (!chunk || chunk.length + maxBytes > chunk.buffer.length) {
      if (chunk) void this.flush();
      const spare = maxBytes <= CHUNK_BYTES ? this.#spare.pop() : undefined;
      const buffer = spare ?? Buffer.from(new SharedArrayBuffer(Math.max(CHUNK_BYTES, maxBytes)));
      this.#chunks.push((chunk = { buffer, length: 0, lines: 0 }));
    }
    chunk.length += chunk.buffer.write(line, chunk.length);
    chunk.buffer[chunk.length++] = 0x0a;
    chunk.lines++;
  }

  #makeRoom(bytes: number): boolean {
    if (this.#unwrittenBytes > MAX_UNWRITTEN_BYTES) {
      this.#outage.begin('its disk is not keeping up');
      return false;
    }
    this.#unwrittenBytes += bytes;
    this.#timer ??= setTimeout(() => void this.flush(), FLUSH_MS);
    return true;
  }

  async #write(): Promise<void> {
    const [chunks, documents, named] = [this.#chunks, this.#documents, this.#named];
    if (this.#isClosed || (chunks.length === 0 && documents.size === 0 && !this.#isTidyingDue)) return;
    this.#isTidyingDue = false;
    this.#chunks = [];
    this.#documents = new Map();
    this.#named = new Map();
    this.#unwrittenBytes = 0;
    const { keepDays, keepMegabytes } = this.#deps.bounds();
    const areBoundsNew = this.#areBoundsNew;
    const {
      error,
      missing = [],
      warnings = [],
    } = await this.#send({
      // After a reload to 0 days, the last records are still written, and nothing is cut.
      bounds: { keepDays: keepDays || undefined, keepMegabytes },
      areBoundsNew,
      lines: chunks.map(({ buffer, length }) => buffer.subarray(0, length)),
      documents: [...documents],
      named: [...named.keys()],
    });
    this.#spare.push(...chunks.map(({ buffer }) => buffer));
    for (const line of warnings) this.#deps.warn(line);
    if (error !== undefined) {
      this.dropped += chunks.reduce((sum, { lines }) => sum + lines, 0);
      return this.#outage.begin(error);
    }
    this.#outage.end();
    if (areBoundsNew) this.#areBoundsNew = false;
    for (const sha256 of missing) {
      const document = named.get(sha256);
      const bytes = document && (await this.#deps.recover(document));
      if (bytes) this.keepDocument(sha256, bytes);
    }
  }

  async #send(batch: Omit<HistoryBatch, 'hasLock'>): Promise<WriteResult> {
    // Without the lock the batch gets a file of its own, so a process that is suspended cannot stop the others.
    const hasLock = await this.#lock.acquire(LOCK_WAIT_MS);
    try {
      if (this.#isClosed) return { error: 'it was closed before its last records were written' };
      const worker = (this.#worker ??= this.#start());
      worker.postMessage({ ...batch, hasLock });
      const [result] = (await once(worker, 'message')) as [WriteResult];
      return result;
    } catch (error) {
      this.#worker = undefined;
      return { error: (error as Error).message };
    } finally {
      if (hasLock) this.#lock.release();
    }
  }

  #start(): Worker {
    const worker = startWorker('dist/history/writer-worker.js', {
      workerData: historyFolder(this.#deps.stateDir),
      resourceLimits: { maxYoungGenerationSizeMb: 2 },
    });
    return worker.on('error', () => (this.#worker = undefined));
  }
}
