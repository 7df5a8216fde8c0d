import { spawnSync } from 'node:child_process';
import { isatty } from 'node:tty';
import { warn } from '../../config/errors.js';
import { redactUrl } from '../../http/secrets.js';
import { forTerminal } from '../../refusal/escape.js';

/** What an audit record, or a shim, says of a refusal. Any of it may be a site's text. */
export interface SeenRefusal {
  readonly code: string;
  readonly url: string;
  readonly fix?: string;
  readonly detail?: string;
}

const MAX_NOTES = 20;
const MAX_NOTES_PER_HOST_AND_CODE = 10;
/** Past those two limits, a refusal still gets a note if it brings a new fix. */
const MAX_FIXES = 10;
const MAX_CODES = 40;
const MAX_TEXT_LENGTH = 200;
const MAX_AWAITED_URLS = 10_000;
const WAIT_FLAG = '--max-wait ';

/** A fix gets pasted into a shell, and a URL's host may hold `$(`, `;` or a quote. */
const SAFE_FIX = /^--[a-z-]+ [\w.:@/-]{1,260}$/;

/** What the shims report of browsers. None of it is a refusal. */
const NOTICES = new Map([
  [
    'outside-browser',
    'This browser was not started under run, so it is not covered: its pages obey no terms and are not signed',
  ],
  [
    'slow-assets',
    "A page is slow because each of its assets waits for a turn at this host. Raise the script's timeout",
  ],
]);

export function isNotice({ code }: SeenRefusal): boolean {
  return NOTICES.has(code);
}

export interface NotesOptions {
  /** Whether the proxy is this run's own, so that its flags are those of `run`. */
  readonly isPrivate: boolean;
  readonly print?: (line: string) => void;
  readonly isScreenTaken?: () => boolean;
}

/** Tells the operator of an agent's refusals, in a number of lines and an amount of memory that are bounded. */
export class RefusalNotes {
  readonly #options: Required<NotesOptions>;
  readonly #counts = new Map<string, number>();
  readonly #noted = new Set<string>();
  readonly #notesByHostAndCode = new Map<string, number>();
  readonly #notices = new Set<string>();
  readonly #fixes = new Set<string>();
  readonly #held: string[] = [];
  /** The pages that were told to wait, and have not come since. */
  readonly #awaited = new Set<string>();
  #delivered = 0;
  #leftOut = 0;

  constructor(options: NotesOptions) {
    this.#options = { print: warn, isScreenTaken: isTerminalRaw, ...options };
  }

  add(refusal: SeenRefusal): void {
    const { code, url, detail } = refusal;
    if (isNotice(refusal)) return this.#notice(code, url);
    const counted = this.#counts.has(code) || this.#counts.size < MAX_CODES ? code : 'other';
    this.#counts.set(counted, (this.#counts.get(counted) ?? 0) + 1);
    const host = URL.canParse(url) ? new URL(url).host : '';
    const isWait = refusal.fix?.startsWith(WAIT_FLAG);
    if (isWait && this.#awaited.size < MAX_AWAITED_URLS) this.#awaited.add(url);
    // A crawl can have most of its pages told to wait, and one note says it for all.
    const key = `${code} ${isWait ? host : url}`;
    const offered = code === 'tunnel-refused' ? `--direct ${host}` : refusal.fix;
    const fix = offered && SAFE_FIX.test(offered) ? offered : undefined;
    const kind = isWait ? WAIT_FLAG : fix;
    const isNewFix = kind !== undefined && !this.#fixes.has(kind) && this.#fixes.size < MAX_FIXES;
    if (this.#noted.has(key) && !isNewFix) return;

    const alike = this.#notesByHostAndCode.get(`${code} ${host}`) ?? 0;
    if (!isNewFix && (this.#noted.size >= MAX_NOTES || alike >= MAX_NOTES_PER_HOST_AND_CODE)) {
      if (this.#leftOut++ === 0) this.#say('There are more refusals than notes; the count comes at the end.');
      return;
    }
    this.#noted.add(key);
    this.#notesByHostAndCode.set(`${code} ${host}`, alike + 1);
    if (isNewFix) this.#fixes.add(kind);
    const subject = `${code} ${shorten(redactUrl(url))}`.trim();
    const advice = this.#adviceFor(code, fix) ?? (detail && shorten(detail));
    this.#say(advice ? `${subject} - ${advice}` : subject);
  }

  /** A page was delivered, so any wait for it lost nothing. */
  addDelivery(url: string): void {
    if (this.#awaited.size > 0 && this.#awaited.delete(url)) this.#delivered++;
  }

  /** Prints the notes that were held back, and the count. */
  end(): void {
    const counts = [...this.#counts].sort(([, a], [, b]) => b - a);
    const total = counts.reduce((sum, [, count]) => sum + count, 0);
    if (total === 0) return this.#flush();
    const byCode = counts.map(([code, count]) => `${count} ${code}`).join(', ');
    const log = this.#options.isPrivate ? '--log FILE' : "the proxy's audit log";
    const rest = this.#leftOut > 0 ? ` ${this.#leftOut} had no note; ${log} records them all.` : '';
    const retried = this.#delivered > 0 ? ` A retry got ${this.#delivered} of those pages.` : '';
    this.#held.push(`${total} ${total === 1 ? 'refusal' : 'refusals'} in all: ${byCode}.${retried}${rest}`);
    this.#flush();
  }

  #notice(code: string, host: string): void {
    const line = `${code} ${shorten(host)} - ${NOTICES.get(code)}`;
    if (this.#notices.has(line) || this.#notices.size >= MAX_NOTES) return;
    this.#notices.add(line);
    this.#say(line);
  }

  #adviceFor(code: string, fix: string | undefined): string | undefined {
    if (code === 'tunnel-refused') {
      const around = fix ? `. Only a host that is no web site should skip the proxy, with ${fix}` : '';
      return `No shim covers this client. Have it ask for the http:// URL (the proxy adds TLS), by a recipe in docs/reference/clients.md#recipes${around}`;
    }
    if (!fix) return undefined;
    const flag = `${this.#options.isPrivate ? 'add' : 'start the proxy with'} ${fix}`;
    if (fix.startsWith(WAIT_FLAG)) return `Its turn was too far off. If the client does not retry, ${flag}`;
    return `${fix.startsWith('--service ') ? 'If you have an account there' : 'To allow it'}, ${flag}`;
  }

  #say(line: string): void {
    this.#held.push(line);
    if (!this.#options.isScreenTaken()) this.#flush();
  }

  #flush(): void {
    for (const line of this.#held.splice(0)) this.#options.print(forTerminal(line));
  }
}

function shorten(text: string): string {
  return text.length > MAX_TEXT_LENGTH ? `${text.slice(0, MAX_TEXT_LENGTH)}…` : text;
}

/**
 * A program that draws the screen, or edits a line, takes the terminal out of canonical mode. Node cannot
 * read that mode, so stty does. Where it cannot, as on Windows, the terminal counts as taken.
 */
function isTerminalRaw(): boolean {
  if (!isatty(2)) return false;
  const { status, stdout } = spawnSync('stty', ['-a'], { stdio: [2, 'pipe', 'ignore'], timeout: 1000 });
  return status !== 0 || stdout.includes('-icanon');
}
