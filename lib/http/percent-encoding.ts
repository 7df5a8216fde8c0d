// RFC 9309 §2.2.2: a rule and a URL are compared in one percent-spelling.

type Encoding = 'utf8' | 'latin1';

/** The characters that stand as they are, and whether escapes are respelled. All else is percent-encoded. */
interface Alphabet {
  readonly stranger: RegExp;
  readonly holds: readonly boolean[];
  readonly readsEscapes: boolean;
}

function alphabet(stranger: RegExp): Alphabet {
  const holds = Array.from({ length: 256 }, (_, byte) => !stranger.test(String.fromCharCode(byte)));
  return { stranger, holds, readsEscapes: stranger.test('%') };
}

const UNRESERVED = alphabet(/[^\w.~-]/);
const PATH = alphabet(/[^\w.~:/?#[\]@!&'()+,;=-]/);
const PATTERN = alphabet(/[^\w.~:/?#[\]@!&'()+,;=*-]/);
const VISIBLE = alphabet(/[^\x21-\x7e]/);

const PERCENT = 0x25;
const HEX = '0123456789ABCDEF';
const HEX_VALUES = Array.from({ length: 256 }, (_, byte) => parseInt(String.fromCharCode(byte), 16));

/** Encodes only what cannot stand in a request line: spaces, controls and all beyond ASCII. */
export function encodeUnsafe(text: string, encoding: Encoding = 'utf8'): string {
  return respell(text, encoding, VISIBLE);
}

/**
 * Decodes unreserved characters, writes other escapes in upper case, and encodes the rest,
 * `*` and `$` among them. A request's path holds one byte a character.
 */
export function spellPath(path: string): string {
  return respell(path, 'latin1', PATH);
}

/** The same for a pattern, which is text, and in which `*` stays a wildcard. */
export function spellPattern(pattern: string): string {
  return respell(pattern, 'utf8', PATTERN);
}

// A loop over bytes: `replace` with a callback takes half a second over a file of nothing but escapes.
function respell(text: string, encoding: Encoding, { stranger, holds, readsEscapes }: Alphabet): string {
  if (!stranger.test(text)) return text;
  const bytes = Buffer.from(text, encoding);
  const spelled = Buffer.allocUnsafe(bytes.length * 3);
  let length = 0;
  for (let at = 0; at < bytes.length; at++) {
    let byte = bytes[at] ?? 0;
    let stands = holds[byte];
    const escaped = byte === PERCENT && readsEscapes ? hexAt(bytes, at + 1) * 16 + hexAt(bytes, at + 2) : NaN;
    if (escaped >= 0) {
      byte = escaped;
      stands = UNRESERVED.holds[byte];
      at += 2;
    }
    spelled[length++] = stands ? byte : PERCENT;
    if (stands) continue;
    spelled[length++] = HEX.charCodeAt(byte >> 4);
    spelled[length++] = HEX.charCodeAt(byte & 15);
  }
  return spelled.toString('latin1', 0, length);
}

function hexAt(bytes: Buffer, at: number): number {
  return HEX_VALUES[bytes[at] ?? 0] ?? NaN;
}
