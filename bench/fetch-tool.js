// The fetch tool's peak memory under costly calls, and how long a small page then takes: node bench/fetch-tool.js [LOAD]
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { Client } from '@modelcontextprotocol/client';
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio';
import { page, pdf, PROSE } from '../test/frontends/mcp/support.js';

const MAX_MEGABYTES = 700;
const BIN = fileURLToPath(new URL('../dist/bin/goodguest.js', import.meta.url));
const LINE = 'BT /F 12 Tf 50 700 Td (Spores travel far) Tj ET';

/** How many calls are made, and the body that each gets. All loads run at once, unless one is named. */
const LOADS = {
  'large PDFs': [40, () => Buffer.concat([pdf(LINE), Buffer.alloc(30 << 20, ' ')])],
  'PDF bombs': [10, () => pdf(Buffer.alloc(400 << 20, ' '), { times: 2 })],
  'large pages': [3, () => page(PROSE.repeat(8000))],
  'deep pages': [40, () => page(`${'<div>'.repeat(20_000)}Moss`)],
};

async function serve(bodyOf) {
  const server = createServer(({ url }, response) =>
    url === '/robots.txt' || url.startsWith('/.') ? response.writeHead(404).end() : response.end(bodyOf(url)),
  );
  await once(server.listen(0, '127.0.0.1').unref(), 'listening');
  return `http://127.0.0.1:${server.address().port}`;
}

/** Of a process and its children. */
function residentMegabytes(pid) {
  const read = (id, name) => readFileSync(`/proc/${id}/${name}`, 'ascii');
  try {
    const children = read(pid, `task/${pid}/children`).match(/\d+/g) ?? [];
    const own = /VmRSS:\s*(\d+)/.exec(read(pid, 'status'))[1] >> 10;
    return children.reduce((sum, child) => sum + residentMegabytes(child), own);
  } catch {
    // It has just ended.
    return 0;
  }
}

async function measure(urls) {
  const small = await serve((url) => (url === '/pdf' ? pdf(LINE) : page(PROSE)));
  const home = mkdtempSync(join(tmpdir(), 'goodguest-bench-'));
  const transport = new StdioClientTransport({
    command: process.execPath,
    args: [BIN, 'mcp', '--allow-private', '127.0.0.1', '--state-dir', home],
    env: { HOME: home, XDG_CONFIG_HOME: home },
    stderr: 'ignore',
  });
  const client = new Client({ name: 'bench', version: '1' });
  await client.connect(transport);
  const fetch = async (url) => {
    const start = performance.now();
    const { isError } = await client.callTool({ name: 'fetch', arguments: { url } }, { timeout: 900_000 });
    return { isError, ms: Math.round(performance.now() - start) };
  };

  let megabytes = 0;
  const poll = setInterval(() => (megabytes = Math.max(megabytes, residentMegabytes(transport.pid))), 20);
  const calls = Promise.all(urls.map(fetch));
  await sleep(500);
  const [smallPage, smallPdf] = await Promise.all([fetch(`${small}/page`), fetch(`${small}/pdf`)]);
  const errors = (await calls).filter(({ isError }) => isError).length;
  clearInterval(poll);
  await client.close();
  rmSync(home, { recursive: true });
  return { megabytes, errors, smallPage, smallPdf };
}

const urls = [];
for (const [name, [count, makeBody]] of Object.entries(LOADS)) {
  if (!name.includes(process.argv[2] ?? '')) continue;
  const body = Buffer.from(makeBody());
  const site = await serve(() => body);
  for (let index = 0; index < count; index++) urls.push(`${site}/${index}`);
}
const result = await measure(urls);
console.log(`${urls.length} calls: ${JSON.stringify(result)}`);
const { megabytes, smallPage, smallPdf } = result;
if (!megabytes || megabytes > MAX_MEGABYTES || smallPage.isError || smallPdf.isError) process.exitCode = 1;
