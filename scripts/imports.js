// Part of `npm run lint`: holds the direction of imports in lib/, and finds cycles between its files.
import { readdirSync, readFileSync } from 'node:fs';
import { join, posix, sep } from 'node:path';
import ts from 'typescript';

/** A part may import only itself and parts in later rows. */
const LAYERS = [
  ['index.ts', 'cli'],
  ['frontends'],
  ['queries'],
  ['pipeline'],
  ['cache', 'payment'],
  ['telemetry'],
  ['policy'],
  ['documents'],
  ['routing', 'pacing'],
  ['history'],
  ['audit'],
  ['hub'],
  ['identity'],
  ['verifier'],
  ['outbound'],
  ['store'],
  ['config'],
  ['terms', 'signature'],
  ['http'],
  ['concurrency'],
  ['refusal'],
];
/** The shims are copied into other programs, so they can import no other part. */
const STANDALONE = 'shims';
const PURE = ['terms', 'signature', 'refusal'];
const IO_MODULE =
  /^(node:)?(fs|net|tls|dns|dgram|https?|http2|child_process|cluster|worker_threads|readline|sqlite|undici|libsql|iovalkey|http-proxy)(\/|$)/;
const HTTP_MODULE = /^(node:)?(https?|http2)$/;

const root = process.argv[2] ?? 'lib';
const partOf = (file) => file.split('/')[0];
const layerOf = (part) => LAYERS.findIndex((parts) => parts.includes(part));

const files = readdirSync(root, { recursive: true })
  .filter((name) => /\.[cm]?[jt]s$/.test(name))
  .map((name) => name.replaceAll(sep, '/'))
  .sort();
const graph = new Map(files.map((file) => [file, importsOf(file)]));

const unlisted = [...new Set(files.map(partOf))].filter((part) => part !== STANDALONE && layerOf(part) < 0);
const faults = [
  ...unlisted.map((part) => `${part} is not among the layers in scripts/imports.js`),
  ...files.flatMap((file) =>
    graph.get(file).flatMap((imported) => {
      const objection = objectionTo(partOf(file), imported);
      return objection ? `${file} imports ${imported.name}, but ${objection}` : [];
    }),
  ),
  ...cycles().map((cycle) => `A cycle: ${cycle.join(' > ')}`),
];
for (const fault of faults) console.error(fault);
process.exitCode = faults.length > 0 ? 1 : 0;

/** Every kind of import: static, dynamic, of types alone, re-exports and `require`. */
function importsOf(file) {
  const { importedFiles } = ts.preProcessFile(readFileSync(join(root, file), 'utf8'), true, true);
  return importedFiles.map(({ fileName: name }) => {
    if (!/^(\.|#lib\/)/.test(name)) return { name, isOurs: false };
    const path = name.startsWith('.') ? posix.join(posix.dirname(file), name) : name.slice('#lib/'.length);
    return { name: files.includes(path) ? path : path.replace(/js$/, 'ts'), isOurs: true };
  });
}

function objectionTo(part, { name, isOurs }) {
  if (!isOurs) {
    if (PURE.includes(part) && IO_MODULE.test(name)) return `${part} does no I/O`;
    return part === 'pipeline' && HTTP_MODULE.test(name) && 'the pipeline takes requests as data';
  }
  const other = partOf(name);
  if (other === part || name === '../package.json') return undefined;
  if (part === STANDALONE) return 'the shims stand alone';
  return other !== STANDALONE && layerOf(other) <= layerOf(part) && `${other} is not below ${part}`;
}

function cycles() {
  const found = [];
  const finished = new Set();
  const visit = (file, trail) => {
    if (trail.includes(file)) return void found.push([...trail.slice(trail.indexOf(file)), file]);
    if (finished.has(file)) return;
    for (const { name, isOurs } of graph.get(file) ?? []) if (isOurs) visit(name, [...trail, file]);
    finished.add(file);
  };
  for (const file of files) visit(file, []);
  return found;
}
