import { constants, gunzipSync, gzipSync, inflateRawSync, type Zlib, type ZlibOptions } from 'node:zlib';

export interface Decompressed {
  /** Each holds whole lines. Those that are not `isIntact` failed their checksum, and may be altered. */
  readonly parts: readonly { readonly lines: Buffer; readonly isIntact: boolean }[];
  readonly damagedBytes: number;
}

const HEADER = Buffer.from([0x1f, 0x8b, 0x08, 0x00]);
const HEADER_BYTES = 10;
const TRAILER_BYTES = 8;
/** Damage affects a whole member, so each is kept small. */
const MEMBER_BYTES = 1 << 16;
const LIMITS = { maxOutputLength: 1 << 28 };

/** Cuts text into pieces of about `size` bytes, at line ends. */
export function* splitAtLines(text: Buffer, size: number): Generator<Buffer> {
  for (let start = 0, end; start < text.length; start = end) {
    end = text.indexOf(0x0a, start + size) + 1 || text.length;
    yield text.subarray(start, end);
  }
}

export function compress(chunks: readonly Uint8Array[]): Buffer {
  const pieces = chunks.flatMap(({ buffer, byteOffset, length }) => [
    ...splitAtLines(Buffer.from(buffer, byteOffset, length), MEMBER_BYTES),
  ]);
  return Buffer.concat(pieces.map((piece) => gzipSync(piece, { level: 1 })));
}

/** `undefined` unless every byte belongs to a whole member with the right checksum. */
export function decompressIntact(bytes: Buffer): Buffer | undefined {
  const result = inflate(gunzipSync, bytes);
  return result?.consumed === bytes.length ? result.output : undefined;
}

/** Reads all that can be read. zlib gives nothing at all if any member is damaged, so then each is read alone. */
export function decompress(bytes: Buffer): Decompressed {
  const whole = decompressIntact(bytes);
  if (whole) return { parts: [{ lines: whole, isIntact: true }], damagedBytes: 0 };
  const parts = [];
  let damagedBytes = 0;
  for (let rest = bytes, length; rest.length > 0; rest = rest.subarray(length)) {
    length =
      HEADER_BYTES + (inflate(inflateRawSync, rest.subarray(HEADER_BYTES))?.consumed ?? 0) + TRAILER_BYTES;
    const lines = decompressIntact(rest.subarray(0, length));
    if (lines) {
      parts.push({ lines, isIntact: true });
      continue;
    }
    const next = rest.indexOf(HEADER, 1);
    length = next < 0 ? rest.length : next;
    damagedBytes += length;
    parts.push(salvage(rest.subarray(0, length)));
  }
  return { parts, damagedBytes };
}

/** The whole lines in the longest start of a member that zlib accepts. */
function salvage(member: Buffer): Decompressed['parts'][number] {
  const decode = (length: number): Buffer | undefined =>
    inflate(gunzipSync, member.subarray(0, length), { finishFlush: constants.Z_SYNC_FLUSH })?.output;
  let [good, bad] = [0, member.length + 1];
  while (bad - good > 1) {
    const middle = (good + bad) >>> 1;
    if (decode(middle)) good = middle;
    else bad = middle;
  }
  const text = decode(good) ?? Buffer.alloc(0);
  // A member that was only cut short is right as far as it goes.
  return { lines: text.subarray(0, text.lastIndexOf(0x0a) + 1), isIntact: good === member.length };
}

function inflate(
  method: typeof gunzipSync,
  bytes: Buffer,
  options?: ZlibOptions,
): { output: Buffer; consumed: number } | undefined {
  try {
    const result: unknown = method(bytes, { ...LIMITS, ...options, info: true });
    const { buffer, engine } = result as { buffer: Buffer; engine: Zlib };
    return { output: buffer, consumed: engine.bytesWritten };
  } catch {
    return undefined;
  }
}
