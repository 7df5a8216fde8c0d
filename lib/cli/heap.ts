import { getHeapStatistics, setFlagsFromString } from 'node:v8';

const LEAST_GROWTH_BYTES = 20 << 20;
const LEAST_GROWTH = 0.3;

/** Fits V8 to a proxy. Call it once the modules are loaded: a changed flag voids Node's code cache. */
export function tuneHeap(): void {
  // After a burst, V8 would put each later request's objects straight into the old heap.
  setFlagsFromString('--no-allocation-site-pretenuring');
  // Optimising undici's WebAssembly parser takes 20 MB, and gains nothing that the benchmark can see.
  setFlagsFromString('--liftoff-only');
  // V8 would let the heap grow to four times what is in use. With too little room, though, it collects
  // without pause while large bodies stream.
  const limitGrowth = (): void => {
    const growth = Math.max(LEAST_GROWTH, LEAST_GROWTH_BYTES / getHeapStatistics().used_heap_size);
    setFlagsFromString(`--heap-growing-percent=${Math.round(100 * growth)}`);
  };
  limitGrowth();
  setInterval(limitGrowth, 500).unref();
}
