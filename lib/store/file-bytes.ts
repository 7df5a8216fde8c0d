// Bodies that are too large for memory, in files.
import { randomUUID } from 'node:crypto';
import fs from 'node:fs';
import { type FileHandle, open, unlink } from 'node:fs/promises';
import { join } from 'node:path';
import { promisify } from 'node:util';

const CHUNK_BYTES = 65_536;
const read = promisify(fs.read);

/** An empty file that nobody else can open, and that ends with its handle, even after a crash. */
export async function openNamelessFile(folder: string): Promise<FileHandle> {
  const path = join(folder, `goodguest-${randomUUID()}`);
  const file = await open(path, 'ax+', 0o600);
  await unlink(path);
  return file;
}

/** The bytes from `start` up to `end`. With `reused`, each chunk lies in that buffer, and is valid until the next. */
export async function* readChunks(
  descriptor: number,
  start: number,
  end: number,
  reused?: Buffer,
): AsyncGenerator<Buffer> {
  for (let at = start; at < end;) {
    const buffer = reused ?? Buffer.allocUnsafeSlow(CHUNK_BYTES);
    const { bytesRead } = await read(descriptor, buffer, 0, Math.min(buffer.length, end - at), at);
    if (bytesRead === 0) throw new Error('A file is shorter than what was written to it.');
    at += bytesRead;
    yield buffer.subarray(0, bytesRead);
  }
}
