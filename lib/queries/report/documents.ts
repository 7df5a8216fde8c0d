import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { LRUCache } from 'lru-cache';
import { documentPath, readDocument } from '../../history/files.js';
import type { Evidence } from '../../refusal/refusal.js';

/** Every copy ends in `.txt`, since a browser would run the scripts in a site's XML. */
export const DOCUMENT_FILE = /^documents\/(?:robots|licence|tdmrep|manifest)\.[\da-f]{64}\.txt/;

/** Copies the documents that records name from the history into a report. */
export class DocumentCopier {
  /** How many requests had a document that could not be copied. */
  incomplete = 0;
  readonly #isCopied = new LRUCache<string, boolean>({ max: 10_000 });

  constructor(
    private readonly history: string,
    private readonly report: string,
  ) {
    mkdirSync(join(report, 'documents'));
  }

  /** Says of each document which file of the report holds it, or why none does. */
  copy(terms: readonly Evidence[]): string[] {
    let isWhole = true;
    const descriptions = terms.map(({ kind, url, status, sha256 }) => {
      if (sha256 === undefined)
        return `The site gave no file at ${url}${status ? ` (status ${status})` : ''}`;
      const file = `documents/${kind}.${sha256}.txt`;
      if (this.#copyOnce(file, sha256)) return `${file} from ${url}`;
      isWhole = false;
      return `Missing from the history: ${url} with SHA-256 ${sha256}`;
    });
    if (!isWhole) this.incomplete++;
    return descriptions;
  }

  #copyOnce(file: string, sha256: string): boolean {
    let isCopied = this.#isCopied.get(file);
    if (isCopied === undefined) this.#isCopied.set(file, (isCopied = this.#copy(file, sha256)));
    return isCopied;
  }

  #copy(file: string, sha256: string): boolean {
    // A damaged record may name anything.
    if (!DOCUMENT_FILE.test(file) || !existsSync(documentPath(this.history, sha256))) return false;
    const path = `${this.report}/${file}`;
    if (existsSync(path)) return true;
    const bytes = readDocument(this.history, sha256);
    if (bytes) writeFileSync(path, bytes);
    return bytes !== undefined;
  }
}
