// Writes one report and packs it, for `openReportZip`, and ends.
import { createWriteStream } from 'node:fs';
import { join } from 'node:path';
import { pipeline } from 'node:stream/promises';
import { parentPort, workerData } from 'node:worker_threads';
import { ZipFile } from 'yazl';
import type { ZipJob } from './download.js';
import { filesOfReport } from './folder.js';
import { writeReport } from './report.js';

const { folder, request, zipPath } = workerData as ZipJob & { folder: string };
writeReport(folder, request);
const zip = new ZipFile();
for (const file of filesOfReport(request.directory))
  zip.addFile(join(request.directory, file), file, { compressionLevel: 1 });
zip.end();
await pipeline(zip.outputStream, createWriteStream(zipPath));
parentPort?.postMessage('done');
