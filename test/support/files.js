import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

const root = mkdtempSync(join(tmpdir(), 'goodguest-test-'));
process.on('exit', () => rmSync(root, { recursive: true, force: true }));

/** A new, empty folder that goes when the test file ends. */
export const folder = () => mkdtempSync(join(root, 'f'));

/** Saves text or bytes as they are, and anything else as JSON. */
export function save(name, content) {
  const path = join(folder(), name);
  const isRaw = typeof content === 'string' || content instanceof Uint8Array;
  writeFileSync(path, isRaw ? content : JSON.stringify(content), { mode: 0o600 });
  return path;
}
