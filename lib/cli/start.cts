#!/usr/bin/env node
// The `goodguest` command. Compiling its bundle takes longer than starting a proxy, so the build saves V8's bytecode.
import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { Script } from 'node:vm';

/** The bundle is one function, so that it can be compiled as a script. */
type Bundle = (require: NodeJS.Require, importMetaUrl: string) => void;

const BUNDLE = join(__dirname, 'bundle.js');
/** Bytecode fits only the Node that made it. Any other compiles the bundle itself. */
export const BYTECODE = join(__dirname, `bundle-${process.version}-${process.platform}-${process.arch}.bin`);

export function start(): Script {
  const cachedData = existsSync(BYTECODE) ? readFileSync(BYTECODE) : undefined;
  const script = new Script(readFileSync(BUNDLE, 'ascii'), { filename: BUNDLE, cachedData });
  (script.runInThisContext() as Bundle)(require, pathToFileURL(BUNDLE).href);
  return script;
}

if (require.main === module) start();
