import { formatSeconds } from '../signature/lifetimes.js';
import type { HubRegistry } from './registry.js';

/** One line of the hub's log. It has no place for a token, a token's hash or a signature. */
export interface HubEvent {
  readonly event: 'invite' | 'enrol' | 'rotate' | 'retire' | 'disconnect' | 'revoke' | 'remove' | 'close';
  readonly keyId?: string;
  /** The key that asked for a rotation. */
  readonly signedBy?: string;
  readonly organisation: string;
  readonly member?: string;
  readonly reason?: string;
  readonly expiresAt?: string;
  readonly reopened?: true;
}

/**
 * Call it in the transaction that makes the change. The line then waits in the database for the server,
 * so it is logged whichever process made the change, and even if no server was running.
 */
export function recordEvent(registry: HubRegistry, event: HubEvent, now: number): void {
  registry.run(
    'INSERT INTO events (line) VALUES (?)',
    JSON.stringify({ time: formatSeconds(now), ...event }),
  );
}

/** Makes a function that logs the waiting events, in order. A kill may repeat a line, but loses none. */
export function eventLogger(
  registry: HubRegistry,
  log: (event: Record<string, unknown>) => void,
): () => void {
  // On a full disk the rows cannot be deleted, and must not be logged over and over.
  let logged = 0;
  return () => {
    const sql = 'SELECT id, line FROM events WHERE id > ? ORDER BY id';
    const waiting = registry.all<{ id: number; line: string }>(sql, logged);
    for (const { id, line } of waiting) {
      log(JSON.parse(line) as Record<string, unknown>);
      logged = id;
    }
    if (waiting.length > 0) registry.run('DELETE FROM events WHERE id <= ?', logged);
  };
}
