import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { AuditRecord } from '../../audit/record.js';
import { messageOf, UsageError, warn } from '../../config/errors.js';
import { explain, withDocuments } from '../../history/explain.js';
import { historyFolder, readDocument } from '../../history/files.js';
import { findRecord } from '../../history/search.js';
import { forTerminal } from '../../refusal/escape.js';
import { type CommonOptions, defineCommand, settingsFor } from '../command.js';
import { table } from '../table.js';

interface WhyOptions extends CommonOptions {
  readonly json?: boolean;
  readonly export?: string;
}

const EXTENSIONS = { robots: 'txt', licence: 'xml', tdmrep: 'json', manifest: 'json' };

export const command = defineCommand(
  'why',
  'Explain one request, with the terms as they stood.',
  'goodguest why 0b0e7c0e-5d0b-4f5e-9d55-0d6f3c1f6a42 --export evidence',
)
  .argument('<id>', 'from the header Goodguest-Id, a refusal, or goodguest log')
  .option('--json', "print the record, with each document's text")
  .option('--export <dir>', 'write the record and its documents, byte for byte, into this folder')
  .action(why);

function why(id: string, options: WhyOptions): void {
  const folder = historyFolder(settingsFor(options).stateDir);
  const record = findRecord(folder, id.trim().toLowerCase(), warn);
  if (!record) {
    console.error(forTerminal(`The history in ${folder} has no request with the id ${id}.`));
    process.exitCode = 1;
    return;
  }
  const full = withDocuments(folder, record);
  const explanation = table(explain(full));
  if (options.export !== undefined) exportTo(options.export, folder, record, explanation);
  console.log(options.json ? JSON.stringify(full, undefined, 2) : explanation);
}

function exportTo(directory: string, folder: string, record: AuditRecord, explanation: string): void {
  const documents = (record.terms ?? []).flatMap(({ kind, sha256 = '' }) => {
    const bytes = readDocument(folder, sha256);
    return bytes ? { name: `${kind}-${sha256}.${EXTENSIONS[kind]}`, bytes } : [];
  });
  const files = [
    { name: `${record.id}.json`, bytes: `${JSON.stringify(record, undefined, 2)}\n` },
    { name: `${record.id}.txt`, bytes: `${explanation}\n` },
    ...documents,
  ];
  try {
    mkdirSync(directory, { recursive: true });
    for (const { name, bytes } of files) writeFileSync(join(directory, name), bytes);
  } catch (error) {
    throw new UsageError(`Cannot write to ${directory}: ${messageOf(error)}.`);
  }
  console.error(`Wrote ${files.length} files to ${directory}.`);
}
