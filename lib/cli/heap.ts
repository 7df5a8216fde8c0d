import { setFlagsFromString } from 'node:v8';

/** Fits V8's collector to a proxy. Call it once the modules are loaded: a changed flag voids Node's code cache. */
export function tuneHeap(): void {
  // After a burst, V8 would put each later request's objects straight into the old heap.
  setFlagsFromString('--no-allocation-site-pretenuring');
  // Optimising undici's WebAssembly parser takes 20 MB, and gains nothing that the benchmark can see.
  setFlagsFromString('--liftoff-only');
  // On a large machine it would let the old heap grow to four times what is in use.
  setFlagsFromString('--heap-growing-percent=30');
}
