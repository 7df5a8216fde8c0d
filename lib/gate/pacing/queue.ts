import { randomBytes } from 'node:crypto';
import { Refusal } from '../../refusal/refusal.js';
import type { Store } from '../../store/store.js';
import { advance, type Claim, EMPTY_LINE, type Line, type News } from './line.js';

/** `called` means "send now". */
export type Outcome = 'called' | Refusal | News['refused'][number];

/** This process's requests for one host's turns. It visits the store for all of them at once, while any waits. */
export class Queue {
  readonly #owner = randomBytes(6).toString('base64url');
  readonly #waiting = new Map<Claim, (outcome: Outcome) => void>();
  #nextId = 0;
  #sent: Claim | undefined;
  #hasNews = false;
  #wake: (() => void) | undefined;

  get size(): number {
    return this.#waiting.size;
  }

  /** `tell` hears what becomes of the claim. One that is called stays in line until it is withdrawn. */
  join(wish: Omit<Claim, 'id'>, tell: (outcome: Outcome) => void): Claim {
    const claim = { ...wish, id: this.#nextId++ };
    this.#waiting.set(claim, tell);
    this.#stir();
    return claim;
  }

  withdraw(claim: Claim, wasSent: boolean): void {
    if (!this.#waiting.delete(claim)) return;
    if (wasSent) this.#sent = claim;
    this.#stir();
  }

  refuseAll(refusal: Refusal): void {
    for (const tell of this.#waiting.values()) tell(refusal);
    this.#waiting.clear();
    this.#stir();
  }

  /** Runs until nothing waits and the store knows it; then calls `onEnd`, before anything else can join. */
  async run(store: Store, key: string, onEnd: () => void): Promise<void> {
    do {
      const visit = { owner: this.#owner, claims: [...this.#waiting.keys()], sent: this.#sent };
      this.#sent = undefined;
      this.#hasNews = false;
      const news = await store.update<Line, News>(key, (line, now) =>
        advance(line ?? EMPTY_LINE, visit, now),
      );
      if (news instanceof Refusal) {
        this.refuseAll(news);
        break;
      }
      this.#announce(news);
      if (this.size > 0 && !this.#hasNews) await this.#nap(news.nextMs);
    } while (this.size > 0 || this.#hasNews);
    onEnd();
  }

  #announce({ called, refused }: News): void {
    for (const [claim, tell] of this.#waiting) {
      const refusal = refused.find(({ id }) => id === claim.id);
      if (refusal) this.#waiting.delete(claim);
      if (refusal ?? called.includes(claim.id)) tell(refusal ?? 'called');
    }
  }

  #stir(): void {
    this.#hasNews = true;
    this.#wake?.();
  }

  async #nap(ms: number): Promise<void> {
    let timer: NodeJS.Timeout | undefined;
    await new Promise<void>((resolve) => {
      this.#wake = resolve;
      timer = setTimeout(resolve, Math.ceil(ms));
    });
    clearTimeout(timer);
  }
}
