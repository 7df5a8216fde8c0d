import type { DatabaseFormat } from '../store/database.js';

/** `hub.db`. Times are Unix seconds. It is durable: what the hub has acknowledged survives a power cut. */
export const HUB_FORMAT: DatabaseFormat = {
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
  ],
};
