/** A value that is at hand if it is cached, and promised if not. A warm request makes no promises. */
export type Soon<T> = T | Promise<T>;

/** `then`, at once if the value is at hand. */
export function andThen<T, Result>(value: Soon<T>, next: (value: T) => Soon<Result>): Soon<Result> {
  return value instanceof Promise ? value.then(next) : next(value);
}
