// A thread of the conversion process, which ends that process past a limit. A busy conversion could not watch itself.
import { parentPort } from 'node:worker_threads';

export interface Limits {
  /** Of CPU time, so that a busy machine does not make a page seem costly. */
  readonly seconds: number;
  /** Of the whole process. A limit on the heap would leave out the buffers in which a PDF is inflated. */
  readonly megabytes: number;
}

const POLL_MS = 10;

let poll: NodeJS.Timeout | undefined;

/** Limits start the watch, and `null` ends it. */
parentPort?.on('message', (limits: Limits | null) => {
  clearInterval(poll);
  if (!limits) return;
  const start = process.cpuUsage();
  poll = setInterval(() => {
    const { user, system } = process.cpuUsage(start);
    if (user + system > limits.seconds * 1e6 || process.memoryUsage.rss() > limits.megabytes * 2 ** 20)
      process.kill(process.pid, 'SIGKILL');
  }, POLL_MS);
});
