import { parentPort, workerData } from 'node:worker_threads';
import { type HistoryBatch, HistoryWriter } from './writer.js';

export interface WriteResult {
  readonly missing?: readonly string[];
  readonly error?: string;
  readonly warnings?: readonly string[];
}

const warnings: string[] = [];
const writer = new HistoryWriter(workerData as string, (line) => warnings.push(line));

parentPort?.on('message', (batch: HistoryBatch) => {
  let result: WriteResult;
  try {
    result = { missing: writer.write(batch) };
  } catch (error) {
    result = { error: (error as Error).message };
  }
  parentPort?.postMessage({ ...result, warnings: warnings.splice(0) });
});
