import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { formatAddress } from '../../config/hosts.js';
import { listen } from '../../config/listen.js';
import { proxyVariables } from '../../shims/node/environment.cjs';
import { BYPASS_VARIABLES, firstSet, parseProxy, PROXY_VARIABLES } from '../../shims/node/proxy.cjs';
import { type DoctorFinding, finding } from './finding.js';

/** Whether every client that reads the proxy variables is sent to the same proxy. Quotes no password. */
export function checkVariables(environment: NodeJS.ProcessEnv): DoctorFinding {
  const fail = (detail: string): DoctorFinding => finding('variables', 'fail', detail);
  const valueOf = (name: string): string => environment[name]?.trim() ?? '';

  const unset = PROXY_VARIABLES.filter((name) => !valueOf(name));
  if (unset.length > 0) {
    return fail(
      `Not set: ${unset.join(', ')}. Some clients read only one of the four, and go direct without it.`,
    );
  }
  const unusable = PROXY_VARIABLES.filter((name) => !parseProxy(valueOf(name)));
  if (unusable.length > 0) return fail(`Not a URL such as http://127.0.0.1:8080: ${unusable.join(', ')}.`);
  if (new Set(PROXY_VARIABLES.map((name) => parseProxy(valueOf(name))?.url)).size > 1) {
    return fail(`${PROXY_VARIABLES.join(', ')} are not all the same.`);
  }

  const lists = BYPASS_VARIABLES.map((name) => firstSet(environment, [name]) ?? '');
  const direct = new Set(lists.flatMap((list) => list.split(/[\s,]+/)).filter(Boolean));
  if (direct.has('*')) return fail('NO_PROXY holds *, which sends every request around the proxy.');
  const exceptions = direct.size > 0 ? ` NO_PROXY lets these go around it: ${[...direct].join(', ')}.` : '';
  return finding('variables', 'ok', `HTTP_PROXY and HTTPS_PROXY name one proxy, in both cases.${exceptions}`);
}

// Starting an interpreter is slow on a busy machine, whatever the network is like.
const MAX_MILLISECONDS = 30_000;

const FETCH = 'fetch(process.argv.at(-1)).then((response) => response.text())';

const CLIENTS = {
  node: {
    program: process.execPath,
    args: ['-e', FETCH],
    variable: 'NODE_OPTIONS="--require DIR/node/register.cjs"',
  },
  python: {
    program: 'python3',
    args: ['-c', 'import sys, urllib.request; urllib.request.urlopen(sys.argv[1])'],
    variable: 'PYTHONPATH=DIR/python',
  },
  curl: { program: 'curl', args: ['-q'], variable: 'PATH=DIR/shell/curl:$PATH' },
  wget: { program: 'wget', args: ['--tries=1', '-O-'], variable: 'PATH=DIR/shell/wget:$PATH' },
  git: { program: 'git', args: ['ls-remote'], variable: 'PATH=DIR/shell/git:$PATH' },
  bun: { program: 'bun', args: ['-e', FETCH], variable: 'BUN_OPTIONS=--preload=DIR/node/register.cjs' },
};

export const CLIENT_NAMES = Object.keys(CLIENTS) as (keyof typeof CLIENTS)[];

/** Has a program ask for an https URL, with a mock server on loopback as both its proxy and its site. */
export async function checkShim(
  name: keyof typeof CLIENTS,
  environment: NodeJS.ProcessEnv,
): Promise<DoctorFinding> {
  const { program, args, variable } = CLIENTS[name];
  let isForwarded = false;
  const mock = createServer(({ url = '', headers }, response) => {
    isForwarded ||= url.startsWith('https://') || (url.startsWith('http://') && 'goodguest-tls' in headers);
    // A shim that respells URLs first makes sure that the proxy is a goodguest.
    response.setHeader('Goodguest-Id', 'doctor').end();
  });
  const address = formatAddress(await listen(mock, { host: '127.0.0.1', port: 0 }, 'the loopback interface'));
  const env = { ...environment, ...proxyVariables(`http://${address}`) };
  const output = await outputOf(program, [...args, `https://${address}/`], env);
  await once(mock.close(), 'close');

  if (output === undefined) return finding(name, 'skip', `There is no ${program} here.`);
  if (isForwarded) return finding(name, 'ok', 'The shim sends https requests to the proxy.');
  const remedy = `Use "goodguest run" or "goodguest env", or else "goodguest shims DIR" and ${variable}`;
  return finding(name, 'warn', `No shim is loaded, so https requests are refused or go direct. ${remedy}.`);
}

/** Java reads no proxy variable, so this asks it which proxy it has. */
export async function checkJava(environment: NodeJS.ProcessEnv): Promise<DoctorFinding> {
  const proxy = parseProxy(firstSet(environment, PROXY_VARIABLES) ?? '');
  if (!proxy) return finding('java', 'skip', 'No proxy is named.');
  const output = await outputOf('java', ['-XshowSettings:properties', '-version'], environment);
  if (output === undefined) return finding('java', 'skip', 'There is no java here.');
  const properties = output.split('\n').map((line) => line.trim());
  const isProxied = ['http', 'https']
    .flatMap((scheme) => [`${scheme}.proxyHost = ${proxy.host}`, `${scheme}.proxyPort = ${proxy.port}`])
    .every((property) => properties.includes(property));
  if (isProxied)
    return finding(
      'java',
      'ok',
      'Java uses the proxy. Its https needs the recipe in docs/reference/clients.md.',
    );
  const remedy = 'Use "goodguest run" or "goodguest env", which set JAVA_TOOL_OPTIONS';
  return finding('java', 'warn', `Java is not told of the proxy, so it goes direct. ${remedy}.`);
}

/** What a program writes to stderr, however it ends; `undefined` if it is not installed. */
function outputOf(program: string, args: string[], env: NodeJS.ProcessEnv): Promise<string | undefined> {
  return new Promise((resolve) => {
    execFile(program, args, { env, timeout: MAX_MILLISECONDS }, (error, _stdout, stderr) =>
      // A wrapper ends with 127 if it finds no program behind it.
      resolve(error?.code === 'ENOENT' || error?.code === 127 ? undefined : stderr),
    );
  });
}
