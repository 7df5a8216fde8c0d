import { join } from 'node:path';
import { messageOf, UsageError } from '../config/errors.js';
import {
  type Database,
  type DatabaseFormat,
  inTransaction,
  openDatabase,
  type PreparedStatement,
} from '../store/database.js';
import { restrictStateFolder } from '../store/private-files.js';
import { PROOF_MARGIN_SECONDS } from '../identity/enrolment/protocol.js';

/** `hub.db`. Times are Unix seconds. It is durable: what the hub has acknowledged survives a power cut. */
const HUB_FORMAT: DatabaseFormat = {
  durable: true,
  migrations: [
    `CREATE TABLE hub (
       only INTEGER PRIMARY KEY CHECK (only = 1),
       url TEXT NOT NULL,
       productToken TEXT NOT NULL
     );
     CREATE TABLE organisations (
       name TEXT PRIMARY KEY COLLATE NOCASE,
       closedAt INTEGER
     );
     CREATE TABLE members (
       organisation TEXT NOT NULL COLLATE NOCASE REFERENCES organisations,
       name TEXT NOT NULL COLLATE NOCASE,
       removedAt INTEGER,
       PRIMARY KEY (organisation, name)
     );
     CREATE TABLE invitations (
       tokenHash TEXT PRIMARY KEY,
       organisation TEXT NOT NULL COLLATE NOCASE,
       member TEXT NOT NULL COLLATE NOCASE,
       expiresAt INTEGER NOT NULL,
       FOREIGN KEY (organisation, member) REFERENCES members
     );
     CREATE TABLE edges (
       keyId TEXT PRIMARY KEY,
       x TEXT NOT NULL,
       organisation TEXT NOT NULL COLLATE NOCASE,
       member TEXT NOT NULL COLLATE NOCASE,
       uses TEXT NOT NULL,
       enrolledAt INTEGER NOT NULL,
       seenAt INTEGER NOT NULL,
       proofCreated INTEGER NOT NULL,
       proofExpires INTEGER NOT NULL,
       proofSignature TEXT NOT NULL,
       revokedAt INTEGER,
       reason TEXT,
       FOREIGN KEY (organisation, member) REFERENCES members
     );
     CREATE INDEX standingEdges ON edges (proofExpires) WHERE revokedAt IS NULL;
     CREATE TABLE nonces (
       keyId TEXT NOT NULL,
       nonce TEXT NOT NULL,
       expiresAt INTEGER NOT NULL,
       PRIMARY KEY (keyId, nonce)
     ) WITHOUT ROWID;
     CREATE INDEX noncesByAge ON nonces (expiresAt)`,
    // Release 0.2.0 kept `rotatedKeys`, `events` and `additions` under version 1, so they may or may not exist.
    `CREATE TABLE IF NOT EXISTS events (id INTEGER PRIMARY KEY AUTOINCREMENT, line TEXT NOT NULL);
     CREATE TABLE IF NOT EXISTS rotatedKeys (keyId, edgeId, isRetired);
     ALTER TABLE edges ADD edgeId TEXT;
     ALTER TABLE edges ADD isRetired INTEGER NOT NULL DEFAULT 0;
     UPDATE edges SET edgeId = keyId;
     UPDATE edges SET edgeId = rotated.edgeId, isRetired = rotated.isRetired
       FROM rotatedKeys AS rotated WHERE rotated.keyId = edges.keyId;
     DROP TABLE rotatedKeys;
     DROP TABLE IF EXISTS additions`,
  ],
};

/** Each key adds 262 bytes of proof to the directory's head, and verifiers commonly stop reading at 16 KiB. */
export const MAX_LISTED_KEYS = 58;
/** The other places are kept for rotations, so that an edge of a full hub can still change its key. */
export const MAX_EDGES = 50;

/** One key of an edge: a row of `edges`. */
export interface EdgeKey {
  readonly keyId: string;
  /** The id of the key with which the edge enrolled. */
  readonly edgeId: string;
  /** 1 if it left the directory because the edge replaced it. `revokedAt` then says when. */
  readonly isRetired: 0 | 1;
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

export function isListed(edge: EdgeKey, now: number): boolean {
  return edge.revokedAt === null && edge.proofExpires - now >= PROOF_MARGIN_SECONDS;
}

/** All that a hub knows. The server and the owner's commands each open it, and no copy is kept in memory. */
export class HubRegistry {
  readonly #database: Database;
  readonly #statements = new Map<string, PreparedStatement>();

  constructor(stateDir: string) {
    const path = registryPath(stateDir);
    restrictStateFolder(stateDir);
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

  key(keyId: string): EdgeKey | undefined {
    return this.keys('keyId = ?', keyId)[0];
  }

  /** The keys that meet an SQL condition, oldest first. */
  keys(condition: string, ...values: Value[]): EdgeKey[] {
    // The plus keeps SQLite from scanning the whole table for the sake of the order.
    return this.all<EdgeKey>(`SELECT * FROM edges WHERE ${condition} ORDER BY +rowid`, ...values);
  }

  /** The keys of the directory. */
  listed(now: number): EdgeKey[] {
    return this.keys('revokedAt IS NULL AND proofExpires >= ?', now + PROOF_MARGIN_SECONDS);
  }

  /** The keys of one edge that are neither revoked nor retired. */
  keysOfEdge(edgeId: string): EdgeKey[] {
    return this.keys('revokedAt IS NULL AND edgeId = ?', edgeId);
  }

  /** A key that is already revoked keeps its reason. */
  revoke(keyId: string, reason: string, now: number): void {
    const sql = 'UPDATE edges SET revokedAt = ?, reason = ? WHERE keyId = ? AND revokedAt IS NULL';
    this.run(sql, now, reason, keyId);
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

  #prepared(sql: string): PreparedStatement {
    const statement = this.#statements.get(sql) ?? this.#database.prepare(sql);
    this.#statements.set(sql, statement);
    return statement;
  }
}
