import { UsageError } from '../../config/usage-error.js';

/** An organisation's or a member's. */
export function nameIn(given: string, flag: string): string {
  return textIn(given, flag, 64);
}

export function reasonIn(given: string): string {
  return textIn(given, '--reason', 200);
}

function textIn(given: string, flag: string, longest: number): string {
  const text = given.trim().normalize();
  if (text.length > 0 && text.length <= longest && !/[\p{C}\p{Zl}\p{Zp}]/u.test(text)) return text;
  throw new UsageError(`${flag} takes 1 to ${longest} printable characters.`);
}
