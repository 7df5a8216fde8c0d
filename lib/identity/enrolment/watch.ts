import type { Settings } from '../../config/schema.js';
import { messageOf } from '../../config/usage-error.js';
import { declaredUses } from '../publish/profile.js';
import type { StateFile } from '../state-file.js';
import type { Enrolment } from './record.js';

/** After a check that gave no verdict, the next is no further off than this. */
const RETRY_SECONDS = 60;

/** A running edge's regular check of its standing. */
export class StandingWatch {
  readonly #closed = new AbortController();
  #underWay: Promise<void> | undefined;
  #last: { readonly keyId: string; readonly at: number } | undefined;
  #failure: string | undefined;
  /** What the hub said, if it could not be written down. A full disk must not keep a revoked key signing. */
  #unsaved: Enrolment | undefined;

  constructor(
    private readonly file: StateFile<Enrolment>,
    private readonly now: () => number,
    private readonly warn: (line: string) => void,
    private readonly onChecked: () => void,
  ) {}

  latest(recorded: Enrolment): Enrolment {
    return this.#unsaved?.key.id === recorded.key.id && !recorded.revoked?.isFinal ? this.#unsaved : recorded;
  }

  checkIfDue(enrolment: Enrolment, settings: Settings): void {
    if (this.#underWay || enrolment.revoked?.isFinal) return;
    const seconds = Math.min(settings.hub.checkSeconds, this.#failure ? RETRY_SECONDS : Infinity);
    const last = this.#last;
    // The distance counts either way, so that a clock that is set back does not put the check off.
    if (last?.keyId === enrolment.key.id && Math.abs(this.now() - last.at) < seconds * 1000) return;
    this.#last = { keyId: enrolment.key.id, at: this.now() };
    this.#underWay = this.#check(enrolment, settings)
      .catch((error: unknown) => this.warn(messageOf(error)))
      .finally(() => (this.#underWay = undefined));
  }

  async close(): Promise<void> {
    this.#closed.abort();
    await this.#underWay;
  }

  async #check(before: Enrolment, settings: Settings): Promise<void> {
    const { checkStanding, recordStanding } = await import('./standing.js');
    const { signal } = this.#closed;
    if (signal.aborted) return;
    const context = { connectTo: settings.network.connectTo, now: this.now, signal };
    const { enrolment, failure } = await checkStanding(before, context, declaredUses(settings));
    if (signal.aborted) return;
    if (failure && !this.#failure)
      this.warn(`The standing check failed, and will be tried again. ${failure}`);
    if (!failure && this.#failure) this.warn(`The hub at ${before.hubUrl} answers again.`);
    this.#failure = failure;
    if (enrolment === before) return;
    this.#unsaved = enrolment;
    try {
      recordStanding(this.file, enrolment);
      this.#unsaved = undefined;
    } finally {
      this.onChecked();
    }
  }
}
