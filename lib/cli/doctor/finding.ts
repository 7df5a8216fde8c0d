import { forTerminal } from '../../refusal/escape.js';

export type CheckName =
  'variables' | 'proxy' | 'node' | 'python' | 'curl' | 'wget' | 'git' | 'bun' | 'java' | 'way-around' | 'key';

/** The result of one check. Only `fail` changes the exit status. */
export interface DoctorFinding {
  readonly check: CheckName;
  readonly status: 'ok' | 'warn' | 'fail' | 'skip';
  readonly detail: string;
}

export function finding(check: CheckName, status: DoctorFinding['status'], detail: string): DoctorFinding {
  return { check, status, detail };
}

export function formatFinding({ check, status, detail }: DoctorFinding): string {
  return `${status.padEnd(6)}${check.padEnd(12)}${forTerminal(detail)}`;
}
