import { renameSync } from 'node:fs';
import http from 'node:http';
import { basename } from 'node:path';
import { createInterface } from 'node:readline';
import { bin, loopbackSettings } from '../../test/support/commands.js';
import { save } from '../../test/support/files.js';
import { eventually } from '../../test/support/wait.js';
import { start } from '../support/processes.js';
import { AGENTS, secretOf } from './agents.js';

// Short, so that each kind of timeout happens many times.
const SETTINGS = {
  cache: { minSeconds: 1 },
  pacing: { maxWaitSeconds: 1 },
  limits: { probeSeconds: 3, firstByteSeconds: 3, drainSeconds: 8 },
  accounts: {
    member: { hosts: ['members.site.test'], agents: ['reader'], headers: { 'X-Member': secretOf('reader') } },
  },
};

/** One life of a proxy, and its audit lines. `url` is missing if it would not start. `wrapper` is a command to run it under. */
export async function startProxy(stateDir, budget, { sites }, { wrapper = [], store } = {}) {
  const settings = () =>
    loopbackSettings({
      ...SETTINGS,
      stateDir,
      store,
      network: { connectTo: sites.connectTo },
      budget: budget.settings.general,
      agents: { ...AGENTS, trainer: { ...AGENTS.trainer, budget: budget.settings.trainer } },
    });
  const configFile = save('goodguest.yaml', settings());
  // To the sites, all lives on one state folder are one buyer.
  const name = basename(stateDir);
  sites.budgets.set(name, budget);
  const [program, ...args] = [...wrapper, process.execPath, bin, 'serve', '--config', configFile];
  const started = start(program, args);

  const lines = { byId: new Map(), bySerial: new Map(), unreadable: [] };
  const count = (counts, key) => counts.set(key, (counts.get(key) ?? 0) + 1);
  createInterface(started.child.stdout.removeAllListeners('data')).on('line', (line) => {
    try {
      const { id, url } = JSON.parse(line);
      count(lines.byId, id);
      count(lines.bySerial, url.split('?n=')[1]);
    } catch {
      lines.unreadable.push(line);
    }
  });

  const urlOf = (label) => new RegExp(`^\\s*${label}\\s+(http\\S+)\\s`, 'm').exec(started.output.stderr)?.[1];
  await eventually(
    () => (urlOf('Proxy') && urlOf('Identity')) || started.hasEnded(),
    'the proxy to start',
    60,
  );
  const publishedKey = async () => {
    const directory = await fetch(`${urlOf('Identity')}/.well-known/http-message-signatures-directory`);
    return (await directory.json()).keys[0].x;
  };
  /** Gives the proxy its budget's present caps. */
  const reload = () => {
    renameSync(save('goodguest.yaml', settings()), configFile);
    started.child.kill('SIGHUP');
  };
  const pool = new http.Agent({ keepAlive: true, timeout: 2000 });
  return { ...started, name, url: urlOf('Proxy'), pool, budget, reload, lines, publishedKey, requests: [] };
}

/** Call once the proxy has ended. A request that was answered, or reached a site, has one line; any other, one at most. */
export function checkAudit({ lines, requests }, { findings, sites }) {
  for (const { serial, id, name } of requests) {
    const count = lines.bySerial.get(serial) ?? 0;
    const holds = id
      ? lines.byId.get(id) === 1 && count <= 1
      : count === 1 || (count === 0 && !sites.reached.has(serial));
    findings.expect('audit', holds, `"${name}" (n=${serial}, id ${id}) has ${count} lines`);
  }
  findings.expect('audit', lines.unreadable.length === 0, `Not an audit line: ${lines.unreadable[0]}`);
}
