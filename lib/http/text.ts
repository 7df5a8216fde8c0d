import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';

/** JSON from a site, or `undefined` if it is not JSON. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text.trim());
  } catch {
    return undefined;
  }
}

/** The Encoding Standard's "decode": UTF-8, unless a byte order mark says otherwise. */
export function decodeText(bytes: Uint8Array): string {
  return legacyHookDecode(bytes, 'utf-8');
}
