// The second half of `npm run build`. Node takes longer to find and link 350 modules than to run them,
// so the command is a bundle. The library is what tsc made.
import { cpSync, rmSync } from 'node:fs';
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

rmSync('dist/bin', { recursive: true, force: true });
buildSync({
  entryPoints: { goodguest: 'dist/cli/main.js' },
  // As deep as the modules that it holds, so that their paths to other files stay right.
  outdir: 'dist/bin',
  bundle: true,
  splitting: true,
  format: 'esm',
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
  banner: {
    js: "const require = process.getBuiltinModule('node:module').createRequire(import.meta.url);",
  },
});
