import { ParseError } from 'structured-headers';

const LONGEST_FIELD = 8192;

/** Runs one of the RFC 9651 parsers on a stranger's text. */
export function parseField<T>(parse: (text: string) => T, text: string, longest = LONGEST_FIELD): T | Error {
  if (text.length > longest) return new Error(`it is over ${longest} characters long`);
  try {
    return parse(text);
  } catch (error) {
    if (error instanceof ParseError) return new Error(error.message.replace('Parse error: ', ''));
    throw error;
  }
}
