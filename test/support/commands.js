import { spawn, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { certificateFile } from './certificate.js';
import { ask } from './client.js';
import { folder, save } from './files.js';
import { eventually } from './wait.js';

export const bin = fileURLToPath(import.meta.resolve('#lib/bin/goodguest.js'));

// No command, in this process or in a child, may read the settings of whoever runs the tests.
process.env.XDG_CONFIG_HOME = folder();

const environment = {
  ...Object.fromEntries(
    Object.entries(process.env).filter(
      ([name]) => !/_proxy$|^(GOODGUEST_|NODE_OPTIONS|FORCE_COLOR)/i.test(name),
    ),
  ),
  NODE_EXTRA_CA_CERTS: certificateFile,
  // Python takes longer to load the system's roots than to run most of the scripts.
  SSL_CERT_FILE: certificateFile,
  REQUESTS_CA_BUNDLE: certificateFile,
  XDG_STATE_HOME: folder(),
};

/** The options for a test that needs a program: it is skipped, with the reason, where that is missing. */
export const needs = (program) => ({
  skip: spawnSync(program, ['--version']).error && `${program} is not installed`,
});

/** Sets a running process's soft limit on a resource, such as `nofile`. It needs `prlimit`. */
export const setLimit = ({ pid }, resource, value) =>
  spawnSync('prlimit', ['--pid', String(pid), `--${resource}=${value}:`]);

/** Starts a program and gathers what it prints. `ended` resolves once all of that is in. */
export function launch(program, args, { env = {}, input, cwd } = {}) {
  const child = spawn(program, args, { env: { ...environment, ...env }, cwd });
  const output = { stdout: '', stderr: '' };
  child.stdout.setEncoding('utf8').on('data', (text) => (output.stdout += text));
  child.stderr.setEncoding('utf8').on('data', (text) => (output.stderr += text));
  child.stdin.on('error', () => {}).end(input);
  const ended = once(child, 'close').then(([status, signal]) => ({ status, signal, ...output }));
  return { child, output, ended };
}

/** Runs a program to its end: `{ status, signal, stdout, stderr }`. */
export const run = (program, args, options) => launch(program, args, options).ended;

/** `options.bin` names the command of another build. */
export const goodguest = (args, options) => run(process.execPath, [options?.bin ?? bin, ...args], options);

/** Starts a long-running goodguest command, and waits until its stderr matches `ready`. `options.wrapper` starts it. */
export async function daemon(t, args, ready, options) {
  const [program, ...rest] = [...(options?.wrapper ?? []), process.execPath, options?.bin ?? bin, ...args];
  const started = launch(program, rest, options);
  const stop = (signal = 'SIGKILL') => {
    started.child.kill(signal);
    return started.ended;
  };
  t.teardown(() => stop());
  await eventually(() => {
    if (started.child.exitCode !== null) throw new Error(`It exited: ${started.output.stderr}`);
    return ready.test(started.output.stderr);
  }, `goodguest ${args[0]} to start`);
  return { ...started, stop };
}

/** Settings for a proxy on free ports that may reach loopback. */
export function loopbackSettings(settings = {}) {
  return {
    listen: '127.0.0.1:0',
    stateDir: folder(),
    ...settings,
    identity: { listen: '127.0.0.1:0', ...settings.identity },
    admin: { listen: '127.0.0.1:0', ...settings.admin },
    network: { allowPrivate: ['127.0.0.0/8', '::1'], ...settings.network },
  };
}

/** `goodguest serve`, as its own process. */
export async function serve(t, overrides, options) {
  const settings = loopbackSettings(overrides);
  const configFile = save('goodguest.yaml', settings);
  const started = await daemon(t, ['serve', '--config', configFile], /curl -x .*\n/, options);
  const urlOf = (label) => new RegExp(`^\\s*${label}\\s+(http\\S+)`, 'm').exec(started.output.stderr)[1];
  const [url, identityUrl, adminUrl] = ['Proxy', 'Identity', 'Admin'].map(urlOf);
  const records = () => started.output.stdout.split('\n').slice(0, -1).map(JSON.parse);
  /** Sends SIGHUP, and waits until the settings have been read again. */
  const reload = () => {
    const from = started.output.stderr.length;
    started.child.kill('SIGHUP');
    return eventually(() => /reloaded/.test(started.output.stderr.slice(from)), 'the reload');
  };
  return {
    ...started,
    settings,
    configFile,
    url,
    identityUrl,
    adminUrl,
    records,
    reload,
    /** The same proxy, with `changes` in place of those sections of its first settings. Cheaper than a new one. */
    async reloadWith(changes) {
      writeFileSync(configFile, JSON.stringify(loopbackSettings({ ...settings, ...changes })));
      await reload();
      return this;
    },
    /** Asks the admin listener, with the password that the proxy made. */
    admin(target, request) {
      const password = readFileSync(join(settings.stateDir, 'admin-password'), 'utf8').trim();
      return ask(adminUrl, target, {
        ...request,
        headers: { authorization: `Basic ${btoa(`:${password}`)}` },
      });
    },
    get: (target, request) => ask(url, target, request),
    /** The audit record of an answer. */
    recordOf: ({ headers }) => eventually(() => records().find(({ id }) => id === headers['goodguest-id'])),
  };
}

/** The options for a command that runs `code` before its own. */
export const preloading = (code) => ({
  env: { NODE_OPTIONS: `--import=data:text/javascript,${encodeURIComponent(code)}` },
});
