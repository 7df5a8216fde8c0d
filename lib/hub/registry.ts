import { join } from 'node:path';
import { messageOf, UsageError } from '../config/usage-error.js';
import { PROOF_MARGIN_SECONDS } from '../identity/enrolment/protocol.js';
import { type Database, inTransaction, openDatabase, type Statement } from '../store/database.js';
import { HUB_FORMAT } from './format.js';

/** Each key adds 262 bytes of proof to the directory's head, and verifiers commonly stop reading at 16 KiB. */
export const MOST_EDGES = 50;

export interface Edge {
  readonly keyId: string;
  readonly x: string;
  readonly organisation: string;
  readonly member: string;
  /** Separated by spaces. */
  readonly uses: string;
  readonly enrolledAt: number;
  readonly seenAt: number;
  readonly proofCreated: number;
  readonly proofExpires: number;
  readonly proofSignature: string;
  readonly revokedAt: number | null;
  readonly reason: string | null;
}

export interface HubName {
  readonly url: string;
  readonly productToken: string;
}

type Value = string | number | null;

export function registryPath(stateDir: string): string {
  return join(stateDir, 'hub.db');
}

export function isListed(edge: Edge, now: number): boolean {
  return edge.revokedAt === null && edge.proofExpires - now >= PROOF_MARGIN_SECONDS;
}

/** All that a hub knows. The server and the owner's commands each open it, and no copy is kept in memory. */
export class Registry {
  readonly #database: Database;
  readonly #statements = new Map<string, Statement>();

  constructor(stateDir: string) {
    const path = registryPath(stateDir);
    try {
      this.#database = openDatabase(path, HUB_FORMAT);
    } catch (error) {
      throw error instanceof UsageError ? error : new UsageError(`Cannot open ${path}: ${messageOf(error)}.`);
    }
  }

  /** The URL and product token with which the hub was last served. */
  name(): HubName | undefined {
    return this.all<HubName>('SELECT url, productToken FROM hub')[0];
  }

  /** Edges have signed proofs for the URL and obey robots.txt under the token, so neither can change under them. */
  claimName({ url, productToken }: HubName): void {
    this.transaction(() => {
      const old = this.name();
      const differs = old && (old.url !== url || old.productToken !== productToken);
      if (differs && this.all('SELECT 1 FROM edges WHERE revokedAt IS NULL LIMIT 1').length > 0) {
        throw new UsageError(
          `This hub's edges enrolled under --url ${old.url} --product-token ${old.productToken}; keep those, or revoke the edges first.`,
        );
      }
      this.run('REPLACE INTO hub VALUES (1, ?, ?)', url, productToken);
    });
  }

  edge(keyId: string): Edge | undefined {
    return this.all<Edge>('SELECT * FROM edges WHERE keyId = ?', keyId)[0];
  }

  /** The keys of the directory, oldest first. */
  listed(now: number): Edge[] {
    const sql = 'SELECT * FROM edges WHERE revokedAt IS NULL AND proofExpires >= ? ORDER BY +rowid';
    return this.all<Edge>(sql, now + PROOF_MARGIN_SECONDS);
  }

  /** The first reason stands. */
  revoke(keyId: string, reason: string, now: number): void {
    this.run(
      'UPDATE edges SET revokedAt = ?, reason = ? WHERE keyId = ? AND revokedAt IS NULL',
      now,
      reason,
      keyId,
    );
  }

  all<Row>(sql: string, ...values: Value[]): Row[] {
    return this.#prepared(sql).all(values) as Row[];
  }

  /** Returns how many rows changed. */
  run(sql: string, ...values: Value[]): number {
    return this.#prepared(sql).run(values).changes;
  }

  transaction<T>(work: () => T): T {
    return inTransaction(this.#database, work);
  }

  close(): void {
    this.#database.close();
  }

  #prepared(sql: string): Statement {
    const statement = this.#statements.get(sql) ?? this.#database.prepare(sql);
    this.#statements.set(sql, statement);
    return statement;
  }
}
