import { execFileSync, spawnSync } from 'node:child_process';
import { connect } from 'node:net';
import { launch } from '../test/support/commands.js';
import { folder, save } from '../test/support/files.js';
import { eventually } from '../test/support/wait.js';

/** Starts this script afresh, with mounts of its own and a network that has only loopback. It needs iproute2. */
export function isolate() {
  if (process.argv[2] === 'isolated') return void execFileSync('ip', ['link', 'set', 'lo', 'up']);
  const args = ['--map-root-user', '--mount', '--net', process.execPath, process.argv[1], 'isolated'];
  process.exit(spawnSync('unshare', args, { stdio: 'inherit' }).status ?? 1);
}

export const portOf = (address) => address.split(':')[1];

/** Runs a server until the test ends, and waits for it to listen at `address`. */
export async function startProgram(t, address, program, args) {
  const { child } = launch(program, args);
  t.teardown(() => child.kill('SIGKILL'));
  let isUp = false;
  await eventually(() => {
    const socket = connect(portOf(address), '127.0.0.1', () => ((isUp = true), socket.destroy()));
    socket.on('error', () => {});
    return isUp;
  }, `${program} to listen`);
}

/** Runs nginx with one server, whose block has the lines of `server`. */
export function startNginx(t, address, server, listenOptions = '') {
  const temporary = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map(
    (name) => `${name}_temp_path ${name};`,
  );
  const configuration = `daemon off; master_process off; pid nginx.pid; events {}
http { access_log off; ${temporary.join(' ')} server { listen ${address} ${listenOptions};\n${server} } }`;
  return startProgram(t, address, 'nginx', [
    '-p',
    folder(),
    '-e',
    'stderr',
    '-c',
    save('nginx.conf', configuration),
  ]);
}
