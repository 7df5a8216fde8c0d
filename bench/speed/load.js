import assert from 'node:assert/strict';
import { fileURLToPath } from 'node:url';
import { Pool } from 'undici';
import { save } from '../../test/support/files.js';
import { start } from '../support/processes.js';

export const CONNECTIONS = 32;
const SCRIPT = fileURLToPath(import.meta.resolve('./load.lua'));

/** Drives a proxy with wrk. Throws unless every answer was of the expected kind. */
export async function drive(proxy, { urls, body, refused, mode }, seconds) {
  const flags = ['-t1', `-c${CONNECTIONS}`, `-d${seconds}s`, '--timeout', '30s', '-s', SCRIPT];
  const wrk = start('wrk', [...flags, proxy.url, '--', save('urls.txt', urls.join('\n')), mode]);
  const { status, stdout, stderr } = await wrk.ended;
  assert.equal(status, 0, `wrk failed: ${stderr}`);
  const totals = JSON.parse(stdout.trim().split('\n').at(-1));
  const { answers, bytes, notOk, broken } = totals;
  assert.ok(answers > 0, 'Nothing was answered');
  assert.equal(broken, 0, `${broken} connections broke`);
  assert.equal(notOk, refused ? answers : 0, `${notOk} of ${answers} answers had a status of 400 or more`);
  assert.ok(refused || bytes / answers > body.length, 'The answers were shorter than the page');
  return totals;
}

/** Asks for each URL once, and holds every answer to its exact status and body. */
export async function visit(proxy, { urls, body, refused, mode }) {
  const pool = new Pool(proxy.url, { connections: CONNECTIONS });
  const queue = urls.values();
  const visitor = async () => {
    for (const url of queue) {
      const headers = { host: new URL(url).host, purpose: mode };
      const answer = await pool.request({ method: 'GET', path: url, headers });
      const text = await answer.body.text();
      assert.equal(
        answer.statusCode,
        refused ? 403 : 200,
        `${url} gave ${answer.statusCode}: ${text.slice(0, 500)}`,
      );
      assert.ok(refused || text === body, `${url} came back altered`);
    }
  };
  await Promise.all(Array.from({ length: CONNECTIONS }, visitor)).finally(() => pool.destroy());
}
