export type JsonObject = Record<string, unknown>;

/** `undefined` for text that is not JSON. The parser's own message would quote a stranger's text. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

export function isObject(value: unknown): value is JsonObject {
  return typeof value === 'object' && value !== null && !Array.isArray(value);
}
