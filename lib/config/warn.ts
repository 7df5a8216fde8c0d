import { forTerminal } from '../refusal/escape.js';

/** Tells the operator something. It goes to stderr, since stdout is the audit log's, or an agent's. */
export function warn(message: string): void {
  console.error(`goodguest: ${message.split('\n').map(forTerminal).join('\n')}`);
}
