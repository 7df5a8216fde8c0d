// Puts a report into a folder that may hold other files, or an earlier report.
import {
  closeSync,
  lstatSync,
  mkdirSync,
  mkdtempSync,
  openSync,
  readdirSync,
  readSync,
  renameSync,
  rmSync,
} from 'node:fs';
import { join } from 'node:path';
import { UsageError } from '../../config/errors.js';
import { DOCUMENT_FILE } from './documents.js';
import { GENERATOR } from './html.js';

const DRAFT_PREFIX = '.goodguest-draft-';
/** What shows, near its start, that a file is a report's. The page comes last, so that it never precedes its data. */
const SIGNATURES = {
  'pages.csv': 'Time (UTC),Site,Page,',
  'sites.csv': 'Site,First request (UTC),',
  'index.html': GENERATOR,
};

/** `write` fills an empty folder. Only once it has finished does anything in `directory` change. */
export function replaceReport<Result>(directory: string, write: (draft: string) => Result): Result {
  mkdirSync(directory, { recursive: true });
  refuseOthersFiles(directory);
  // A run that was interrupted leaves its draft.
  for (const name of readdirSync(directory))
    if (name.startsWith(DRAFT_PREFIX)) rmSync(join(directory, name), { recursive: true, force: true });
  const draft = mkdtempSync(join(directory, DRAFT_PREFIX));
  try {
    const result = write(draft);
    mkdirSync(join(directory, 'documents'), { recursive: true });
    const documents = new Set(documentsIn(draft));
    for (const file of [...documents, ...Object.keys(SIGNATURES)])
      renameSync(join(draft, file), join(directory, file));
    for (const file of documentsIn(directory)) if (!documents.has(file)) rmSync(join(directory, file));
    return result;
  } finally {
    rmSync(draft, { recursive: true, force: true });
  }
}

/** The paths of a report's files, from its folder. */
export function filesOfReport(directory: string): string[] {
  return [...Object.keys(SIGNATURES), ...documentsIn(directory)];
}

function documentsIn(directory: string): string[] {
  return readdirSync(join(directory, 'documents'))
    .map((name) => `documents/${name}`)
    .filter((file) => DOCUMENT_FILE.exec(file)?.[0] === file);
}

function refuseOthersFiles(directory: string): void {
  for (const [name, signature] of [...Object.entries(SIGNATURES), ['documents'] as const]) {
    const path = join(directory, name);
    const stats = lstatSync(path, { throwIfNoEntry: false });
    if (!stats || (signature ? stats.isFile() && startOf(path).includes(signature) : stats.isDirectory()))
      continue;
    throw new UsageError(
      `${path} is not part of an earlier report, so it stays. Move it, or name another folder.`,
    );
  }
}

function startOf(path: string): string {
  const [file, start] = [openSync(path, 'r'), Buffer.alloc(256)];
  try {
    return start.toString('utf8', 0, readSync(file, start));
  } finally {
    closeSync(file);
  }
}
