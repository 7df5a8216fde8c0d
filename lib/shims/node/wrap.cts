type Callable = (...args: unknown[]) => unknown;

/** Puts `around` in front of a function or class, which keeps its name, prototype and other properties. */
export function wrap(
  owner: object,
  name: string,
  around: (args: unknown[], proceed: Callable, self?: unknown) => unknown,
): void {
  const original: unknown = Reflect.get(owner, name);
  const wrapped =
    typeof original === 'function' &&
    new Proxy(original, {
      apply: (target, self, args: unknown[]) =>
        around(args, (...given) => Reflect.apply(target, self, given) as unknown, self),
      construct: (target, args: unknown[], subclass) =>
        around(args, (...given) => Reflect.construct(target, given, subclass) as unknown) as object,
    });
  if (!wrapped || !Reflect.set(owner, name, wrapped)) {
    throw new Error(`cannot replace ${name}() in Node ${process.version}`);
  }
}

export function isObject(value: unknown): value is object {
  return typeof value === 'object' && value !== null;
}
