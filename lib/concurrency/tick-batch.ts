let batch: Promise<void> | undefined;

/**
 * Lets all that arrives in one turn of the event loop go on together. Each step then runs for many requests
 * in a row, while its code is in the processor's cache. In the benchmark of a 1 KB page, batching the
 * requests saves about 15% of the CPU time, and batching the responses about 30%.
 */
export function nextBatch(): Promise<void> {
  return (batch ??= new Promise((resolve) => setImmediate(() => resolve((batch = undefined)))));
}
