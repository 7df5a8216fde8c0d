import { forTerminal } from '../refusal/escape.js';

export type Check = 'variables' | 'proxy' | 'node' | 'python' | 'way-around' | 'key';

/** The result of one check. Only `fail` changes the exit status. */
export interface Finding {
  readonly check: Check;
  readonly status: 'ok' | 'warn' | 'fail' | 'skip';
  readonly detail: string;
}

export function finding(check: Check, status: Finding['status'], detail: string): Finding {
  return { check, status, detail };
}

export function formatFinding({ check, status, detail }: Finding): string {
  return `${status.padEnd(6)}${check.padEnd(12)}${forTerminal(detail)}`;
}
