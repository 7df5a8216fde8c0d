import { forTerminal } from '../../refusal/escape.js';

/** Not indented, so that it can be copied and compared as it is. */
export function baseLines(title: string, base: string): string[] {
  return ['', title, ...base.split('\n')];
}

export function indented(lines: readonly string[]): string[] {
  return lines.map((line) => `  ${line}`);
}

export function counted(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? '' : 's'}`;
}

export function asText(lines: readonly string[]): string {
  return lines.map(forTerminal).join('\n');
}
