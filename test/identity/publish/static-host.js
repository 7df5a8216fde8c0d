import { once } from 'node:events';
import { cpSync, existsSync, readFileSync } from 'node:fs';
import http from 'node:http';
import { join } from 'node:path';
import { inProcess } from '../../cli/in-process.js';
import { folder, save } from '../../support/files.js';

/**
 * An identity whose URL is a static host on loopback. `publish` writes into `site`, and the host serves what
 * `deploy` last copied from there, with the headers of `_headers` unless `setsHeaders` is off.
 */
export async function staticIdentity(t, { basePath = '', setsHeaders = true, identity } = {}) {
  const host = { requests: 0, live: folder(), site: folder(), stateDir: folder(), headers: {} };
  const server = http.createServer(({ url }, response) => {
    host.requests++;
    const file = join(host.live, url.slice(basePath.length));
    if (host.isDown || !existsSync(file)) return response.writeHead(host.isDown ? 503 : 404).end();
    const rules = setsHeaders ? readFileSync(join(host.live, '_headers'), 'utf8').split(/^(?=\/)/m) : [];
    const lines = rules.find((rule) => rule.startsWith(`${url}\n`))?.matchAll(/^ +(\S+): (.*)/gm) ?? [];
    const headers = Object.fromEntries(Array.from(lines, ([, name, value]) => [name, value]));
    response.writeHead(200, { ...headers, ...host.headers }).end(readFileSync(file));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.teardown(() => server.close());

  const url = `http://127.0.0.1:${server.address().port}${basePath}`;
  const settings = { stateDir: host.stateDir, identity: { url, contact: 'mailto:a@site.test', ...identity } };
  const config = save('goodguest.yaml', settings);
  const command = (...args) => inProcess([...args, '--config', config]);
  return Object.assign(host, {
    url,
    settings,
    command,
    publish: (...flags) => command('publish', host.site, ...flags),
    deploy: () => cpSync(host.site, host.live, { recursive: true }),
    status: async () => JSON.parse((await command('status', '--json')).stdout),
    keys: async () => JSON.parse((await command('keys', 'list', '--json')).stdout).keys,
  });
}
