import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { promisify } from 'node:util';
import { formatAddress } from '../config/hosts.js';
import { listen } from '../config/listen.js';
import { proxyVariables } from '../preload/node/environment.cjs';
import { type Finding, finding } from './finding.js';

// Starting an interpreter is slow on a busy machine, whatever the network is like.
const LONGEST_MILLISECONDS = 30_000;

const LANGUAGES = {
  node: {
    program: process.execPath,
    args: ['-e', 'fetch(process.argv[1]).then((response) => response.text())'],
    variable: 'NODE_OPTIONS="--require DIR/node/register.cjs"',
  },
  python: {
    program: 'python3',
    args: ['-c', 'import sys, urllib.request; urllib.request.urlopen(sys.argv[1])'],
    variable: 'PYTHONPATH=DIR/python',
  },
};

/** Has a program ask for an https URL, with a stand-in on loopback as both its proxy and its site. */
export async function checkShim(
  language: keyof typeof LANGUAGES,
  environment: NodeJS.ProcessEnv,
): Promise<Finding> {
  const { program, args, variable } = LANGUAGES[language];
  const targets: unknown[] = [];
  const standIn = createServer((request, response) => {
    targets.push(request.url);
    response.end();
  });
  const address = formatAddress(
    await listen(standIn, { host: '127.0.0.1', port: 0 }, 'the loopback interface'),
  );
  const url = `https://${address}/`;
  const env = { ...environment, ...proxyVariables(`http://${address}`) };
  const isMissing = await promisify(execFile)(program, [...args, url], {
    env,
    timeout: LONGEST_MILLISECONDS,
  }).then(
    () => false,
    (error: NodeJS.ErrnoException) => error.code === 'ENOENT',
  );
  await once(standIn.close(), 'close');

  if (isMissing) return finding(language, 'skip', `There is no ${program} here.`);
  if (targets.includes(url)) return finding(language, 'ok', 'The shim sends https requests to the proxy.');
  const remedy = `Use "goodguest run", or "goodguest shims DIR" and ${variable}`;
  return finding(
    language,
    'warn',
    `No shim is loaded, so https requests are refused or go direct. ${remedy}.`,
  );
}
