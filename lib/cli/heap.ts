import { getHeapSpaceStatistics, getHeapStatistics, setFlagsFromString } from 'node:v8';

const LEAST_GROWTH_BYTES = 20 << 20;
const LEAST_GROWTH = 0.3;
const MAX_YOUNG_BYTES = 24 << 20;

/**
 * Fits V8 to a proxy. Call it once the modules are loaded: a changed flag voids Node's code cache. Work that
 * blocks the event loop must call the returned function now and then, in place of its timer.
 */
export function tuneHeap(): () => void {
  // After a burst, V8 would put each later request's objects straight into the old heap.
  setFlagsFromString('--no-allocation-site-pretenuring');
  // Optimising undici's WebAssembly parser takes 20 MB, and gains nothing that the benchmark can see.
  setFlagsFromString('--liftoff-only');
  // V8 would let the heap grow to four times what is in use. With too little room, though, it collects
  // without pause while large bodies stream. Following the heap's size saves about 50 MB in the benchmark of
  // 10,000 sites, against a limit that is set once.
  const limitGrowth = (): void => {
    const growth = Math.max(LEAST_GROWTH, LEAST_GROWTH_BYTES / getHeapStatistics().used_heap_size);
    // Node 24 would let the young heap grow to 128 MB, four times as far as Node 20 does. Stopping it saves
    // about 75 MB in the benchmark of 10,000 waiting requests.
    const young = getHeapSpaceStatistics().find(({ space_name }) => space_name === 'new_space');
    setFlagsFromString(`--semi-space-growth-factor=${(young?.space_size ?? 0) >= MAX_YOUNG_BYTES ? 1 : 2}`);
    setFlagsFromString(`--heap-growing-percent=${Math.round(100 * growth)}`);
  };
  limitGrowth();
  setInterval(limitGrowth, 500).unref();
  return limitGrowth;
}
