// The second half of `npm run build`. Node takes longer to find and link 350 modules than to run them,
// so the command is a bundle. The library is what tsc made.
import { execFileSync } from 'node:child_process';
import { chmodSync, cpSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { buildSync } from 'esbuild';

cpSync('lib/shims', 'dist/shims', { recursive: true, filter: (path) => !/\.c?ts$/.test(path) });
// PDFs in Chinese, Japanese and Korean need these 1 MB of a package of 37 MB, which users are spared.
cpSync('node_modules/pdfjs-dist/cmaps', 'dist/cmaps', { recursive: true });

// The shims can load no package, so the one file that needs one holds it.
buildSync({
  entryPoints: ['lib/shims/node/browser/sites.cts'],
  outfile: 'dist/shims/node/browser/sites.cjs',
  bundle: true,
  platform: 'node',
});

const BUNDLE = 'dist/bin/bundle.js';
rmSync('dist/bin', { recursive: true, force: true });
buildSync({
  entryPoints: ['dist/cli/main.js'],
  // As deep as the modules that it holds, so that their paths to other files stay right.
  outfile: BUNDLE,
  bundle: true,
  platform: 'node',
  // Native modules; the shims, which look for their own files; and what is loaded on first use.
  external: [
    'libsql',
    'sodium-native',
    './dist/shims/*',
    'http-proxy',
    'iovalkey',
    'prom-client',
    'tldts',
    '@modelcontextprotocol/server',
  ],
  // lib/cli/start.cts runs it as a script, which can neither import nor know its own URL.
  supported: { 'dynamic-import': false },
  define: { 'import.meta.url': 'importMetaUrl' },
  banner: { js: '(function (require, importMetaUrl) {' },
  footer: { js: '})' },
});
// The source stays in memory, and would take twice the room if a comment or a pattern had one curly quote.
const escape = (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
writeFileSync(BUNDLE, readFileSync(BUNDLE, 'utf8').replace(/[^\0-\x7f]/g, escape));
cpSync('dist/cli/start.cjs', 'dist/bin/goodguest.js');
chmodSync('dist/bin/goodguest.js', 0o755);
writeFileSync('dist/bin/package.json', '{ "type": "commonjs" }\n');

// Asked for its version, the command loads every module. V8 can then save what it has compiled.
const SAVE_BYTECODE = `
  const { BYTECODE, start } = require('./dist/bin/goodguest.js');
  const script = start();
  process.on('exit', () => fs.writeFileSync(BYTECODE, script.createCachedData()));`;
execFileSync(process.execPath, ['-e', SAVE_BYTECODE, '--', '--version']);
