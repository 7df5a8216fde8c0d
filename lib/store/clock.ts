import { randomUUID } from 'node:crypto';
import { readFileSync } from 'node:fs';

/**
 * One reading of the store's clock, which can be set, beside a machine's monotonic clock, which cannot.
 * It is kept in a record, so that the record's times can be corrected after the store's clock has stepped.
 */
export interface ClockReading {
  /** The store's time. */
  readonly at: number;
  /** Which monotonic clock it was compared with. */
  readonly boot: string;
  /** How far the store's clock was ahead of that one: a range, since the store takes time to answer. */
  readonly minOffset: number;
  readonly maxOffset: number;
}

/** Clocks count whole milliseconds, and drift a little. */
const TOLERANCE_MS = 20;

/** The monotonic clock that all processes of one machine share, from its boot. */
export class MonotonicClock {
  readonly #boot = bootId();
  // The process may be descheduled between two readings, which can only lower the difference.
  readonly #origin = Math.max(
    ...[1, 2, 3].map(() => Math.round(Number(process.hrtime.bigint()) / 1e6 - performance.now())),
  );

  /** `at` is the store's time, and `askedAt` is `performance.now()` just before it was read. */
  reading(at: number, askedAt: number): ClockReading {
    return {
      at,
      boot: this.#boot,
      minOffset: Math.floor(at - this.#origin - performance.now()),
      maxOffset: Math.ceil(at - this.#origin - askedAt),
    };
  }

  /** The least and the most that the store's clock can show now, going by an earlier reading of this clock's. */
  estimate({ minOffset, maxOffset }: ClockReading): { earliest: number; latest: number } {
    const now = this.#origin + performance.now();
    return { earliest: now + minOffset, latest: now + maxOffset };
  }
}

/** How far the store's clock was set forward between two readings. It errs on the side of a longer wait. */
export function stepBetween(before: ClockReading, after: ClockReading): number {
  // Across machines only a step back can be seen: the later reading then has the earlier time.
  if (before.boot !== after.boot) return Math.min(0, after.at - before.at);
  const apartMs = Math.max(after.minOffset - before.maxOffset, before.minOffset - after.maxOffset);
  return apartMs > TOLERANCE_MS ? after.maxOffset - before.minOffset : 0;
}

/** Only Linux names its boots. Elsewhere each process counts as a machine of its own. */
function bootId(): string {
  try {
    return readFileSync('/proc/sys/kernel/random/boot_id', 'latin1').slice(0, 13);
  } catch {
    return randomUUID().slice(0, 13);
  }
}
