/** A message's header fields, in order, with repeats kept. Each character of a value is one byte. */
export class HeaderList {
  #names: string[] | undefined;

  /** `raw` is name, value, name, value, with the names as they were written. */
  constructor(readonly raw: readonly string[] = []) {}

  /** The values of a field, joined as RFC 9110 §5.3 allows. Here and below, `name` is in lower case. */
  get(name: string): string | undefined {
    const names = this.#lowerCaseNames();
    let found: string | undefined;
    for (let index = 0; index < names.length; index++) {
      if (names[index] !== name) continue;
      const value = this.raw[2 * index + 1];
      found = found === undefined ? value : `${found}, ${value}`;
    }
    return found;
  }

  /** For a field that may come only once. */
  first(name: string): string | undefined {
    const index = this.#lowerCaseNames().indexOf(name);
    return index < 0 ? undefined : this.raw[2 * index + 1];
  }

  has(name: string): boolean {
    return this.#lowerCaseNames().includes(name);
  }

  /** The members of a field that is a list of tokens, in lower case. */
  tokens(name: string): string[] {
    const value = this.get(name);
    return value === undefined ? [] : (value.toLowerCase().match(/[^\s,]+/g) ?? []);
  }

  forEach(callback: (name: string, value: string, nameAsWritten: string) => void): void {
    const names = this.#lowerCaseNames();
    for (let index = 0; index < names.length; index++)
      callback(names[index] ?? '', this.raw[2 * index + 1] ?? '', this.raw[2 * index] ?? '');
  }

  /** Each field as its lower-case name and its value. */
  entries(): [name: string, value: string][] {
    return this.#lowerCaseNames().map((name, index) => [name, this.raw[2 * index + 1] ?? '']);
  }

  /** A copy with more fields at the end: name, value, name, value. */
  with(...raw: string[]): HeaderList {
    return new HeaderList(this.raw.concat(raw));
  }

  without(...names: string[]): HeaderList {
    const own = this.#lowerCaseNames();
    return new HeaderList(this.raw.filter((_, index) => !names.includes(own[index >> 1] ?? '')));
  }

  #lowerCaseNames(): string[] {
    if (this.#names) return this.#names;
    const names: string[] = [];
    for (let index = 0; index < this.raw.length; index += 2) names.push(this.raw[index]?.toLowerCase() ?? '');
    return (this.#names = names);
  }
}
