import { performance } from 'node:perf_hooks';

/** The share of its time that the event loop must have been busy for the delay to be the proxy's own. */
const SATURATED = 0.8;
const MAX_EXTENSIONS = 3;
/** Any work at all can fill a shorter time. */
const MIN_BUSY_MS = 1000;

/**
 * Calls `onExpiry` when the other side has had `ms` to answer, and returns a function that stops the timer.
 * If the proxy was too busy to listen all that while, the time begins again.
 */
export function startTimeLimit(ms: number, onExpiry: () => void): () => void {
  let timer: NodeJS.Timeout;
  const start = (extensionsLeft: number): void => {
    const before = performance.eventLoopUtilization();
    timer = setTimeout(() => {
      const { utilization, active } = performance.eventLoopUtilization(before);
      if (extensionsLeft > 0 && utilization > SATURATED && active > MIN_BUSY_MS) start(extensionsLeft - 1);
      else onExpiry();
    }, ms).unref();
  };
  start(MAX_EXTENSIONS);
  return () => clearTimeout(timer);
}
