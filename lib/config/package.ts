import { createRequire } from 'node:module';
import { Worker, type WorkerOptions } from 'node:worker_threads';

const require = createRequire(import.meta.url);

/** The folder that holds package.json. This module is as deep in the bundle as it is in the library. */
export const PACKAGE_ROOT = new URL('../../', import.meta.url);

export const { version: VERSION } = require('../../package.json') as { version: string };

/** Runs a script of this package in a thread, which inherits neither the host program's flags nor a shim from NODE_OPTIONS. */
export function startWorker(script: string, options: WorkerOptions): Worker {
  return new Worker(new URL(script, PACKAGE_ROOT), { ...options, execArgv: [], env: {} });
}

/**
 * A CommonJS package that is loaded on first use. Node remembers an `import()` or a search for a package
 * that failed, so one shortage of file descriptors would last until a restart. A failed `require` of a path
 * that is already known can be repeated.
 */
export function lazyPackage<Exports>(name: string): () => Exports {
  const path = require.resolve(name);
  return () => require(path) as Exports;
}
