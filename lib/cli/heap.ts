import { setDefaultHighWaterMark } from 'node:stream';
import { getHeapSpaceStatistics, getHeapStatistics, setFlagsFromString } from 'node:v8';

const LEAST_GROWTH_BYTES = 20 << 20;
const LEAST_GROWTH = 0.2;
const MAX_ROOM_FOR_BUFFERS = 30 << 20;
/** Past this much in use, memory counts for more than speed. */
const PLENTY_BELOW_BYTES = 112 << 20;
/** The young heap grows by doubling, so this stops it at 16 MB. Room for buffers lets it reach 32 MB. */
const YOUNG_BYTES = 12 << 20;

/**
 * Fits V8 to a proxy. Call it once the modules are loaded: a changed flag voids Node's code cache. Work that
 * blocks the event loop must call the returned function now and then, in place of its timer.
 */
export function tuneHeap(): () => void {
  // Node 24 would buffer four times as much for each socket whose reader is slow.
  setDefaultHighWaterMark(false, 16_384);
  // After a burst, V8 would put each later request's objects straight into the old heap.
  setFlagsFromString('--no-allocation-site-pretenuring');
  // Optimising undici's WebAssembly parser takes 10 MB and Node 24's Maglev compiler 30 MB, for little gain.
  setFlagsFromString('--no-wasm-dynamic-tiering --no-wasm-tier-up --no-maglev');
  // V8 would let the heap grow to four times what is in use. Following the heap's size saves about 50 MB in the
  // benchmark of 10,000 sites, against a limit that is set once.
  const limitGrowth = (): void => {
    const { used_heap_size: used, external_memory: buffers } = getHeapStatistics();
    // Buffers count towards the limit too. With no room for them, V8 collects without pause while large bodies stream.
    const room = used + buffers < PLENTY_BELOW_BYTES ? Math.min(buffers, MAX_ROOM_FOR_BUFFERS) : 0;
    const growth = Math.max(LEAST_GROWTH, (LEAST_GROWTH_BYTES + room) / used);
    setFlagsFromString(`--heap-growing-percent=${Math.round(100 * growth)}`);
    // Node 24 would let the young heap grow to 128 MB.
    const young = getHeapSpaceStatistics().find(({ space_name }) => space_name === 'new_space');
    const isYoungFull = (young?.space_size ?? 0) >= Math.max(YOUNG_BYTES, room);
    setFlagsFromString(`--semi-space-growth-factor=${isYoungFull ? 1 : 2}`);
  };
  limitGrowth();
  setInterval(limitGrowth, 100).unref();
  return limitGrowth;
}
