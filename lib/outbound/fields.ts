/** A message's header fields, in order, with repeats kept. Each character of a value is one byte. */
export class Fields {
  /** Name, value, name, value; names in lower case. */
  readonly flat: readonly string[];

  /** `raw` is the same list with the names as they were written. */
  constructor(readonly raw: readonly string[]) {
    this.flat = raw.map((text, index) => (index % 2 === 0 ? text.toLowerCase() : text));
  }

  /** The values of a field, joined as RFC 9110 §5.3 allows. `name` is in lower case. */
  get(name: string): string | undefined {
    let found: string | undefined;
    for (let index = 0; index < this.flat.length; index += 2) {
      if (this.flat[index] !== name) continue;
      const value = this.flat[index + 1];
      found = found === undefined ? value : `${found}, ${value}`;
    }
    return found;
  }

  /** For a field that may come only once. */
  first(name: string): string | undefined {
    for (let index = 0; index < this.flat.length; index += 2) {
      if (this.flat[index] === name) return this.flat[index + 1];
    }
    return undefined;
  }

  forEach(visit: (name: string, value: string, nameAsWritten: string) => void): void {
    const { flat, raw } = this;
    for (let index = 0; index < flat.length; index += 2)
      visit(flat[index] ?? '', flat[index + 1] ?? '', raw[index] ?? '');
  }

  /** The members of a field that is a list of tokens, in lower case. */
  tokens(name: string): string[] {
    const value = this.get(name);
    return value === undefined ? [] : (value.toLowerCase().match(/[^\s,]+/g) ?? []);
  }
}
