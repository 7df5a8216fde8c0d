/** A sum in millionths of its currency, so that no addition is ever rounded. */
export interface Money {
  readonly micros: number;
  readonly currency: string;
}

/** Reads a decimal such as `0.015`. What is finer than a millionth is rounded up, so that a cap still holds. */
export function parseMicros(decimal: string): number | undefined {
  const [, whole = '', fraction = ''] = /^(?=\.?\d)(\d{0,9})(?:\.(\d{0,30}))?$/.exec(decimal.trim()) ?? [];
  if (whole === '' && fraction === '') return undefined;
  return Number(whole + fraction.slice(0, 6).padEnd(6, '0')) + (/[1-9]/.test(fraction.slice(6)) ? 1 : 0);
}

export function parseMoney(amount = '', currency = ''): Money | undefined {
  const micros = parseMicros(amount);
  return micros === undefined || !/^[a-z]{3,5}$/i.test(currency)
    ? undefined
    : { micros, currency: currency.toUpperCase() };
}

/** A number from the settings, which has six decimals at most. */
export function microsOf(setting: number): number {
  return Math.round(setting * 1e6);
}

/** With at least two decimals, as in `0.07`, `5.00` and `0.0015`. */
export function formatMicros(micros: number): string {
  const digits = String(micros).padStart(7, '0');
  return `${digits.slice(0, -6)}.${digits.slice(-6).replace(/0{1,4}$/, '')}`;
}
