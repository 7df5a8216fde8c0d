import { existsSync, readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { join } from 'node:path';
import { launch } from '../../test/support/commands.js';

const TICKS_A_SECOND = 100;
const running = new Set();

// However the script ends, what it started ends too.
process.on('exit', () => running.forEach((child) => child.kill()));
for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.on(signal, () => process.exit(1));

/** Debian keeps servers in /usr/sbin, which is not on a user's PATH. */
function locate(program) {
  const folders = [...process.env.PATH.split(':'), '/usr/sbin'];
  return folders.map((folder) => join(folder, program)).find(existsSync);
}

/** Exits with what to install, unless all is there. `packages` maps a program to its Debian package. */
export function requirePrograms(packages) {
  const missing = Object.keys(packages).filter((program) => !locate(program));
  if (process.platform === 'linux' && missing.length === 0) return;
  const install = [...new Set(missing.map((program) => packages[program]))].join(' ');
  console.error(
    `This needs Linux${install && `, and ${missing.join(', ')}. On Debian: apt-get install ${install}`}`,
  );
  process.exit(2);
}

export function start(program, args, options) {
  const started = launch(locate(program) ?? program, args, options);
  const { child, ended } = started;
  running.add(child);
  child.on('exit', () => running.delete(child));
  const stop = (signal) => {
    child.kill(signal);
    return ended;
  };
  return { ...started, pid: child.pid, stop, hasEnded: () => !running.has(child) };
}

/** User and system time, of all threads. */
export function cpuSeconds(pid) {
  const afterName = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ').at(-1).split(' ');
  return (Number(afterName[11]) + Number(afterName[12])) / TICKS_A_SECOND;
}

/** Resident megabytes (2^20 bytes), now and at their peak. */
export function memoryOf(pid) {
  const status = readFileSync(`/proc/${pid}/status`, 'utf8');
  const [peak, now] = Array.from(status.matchAll(/^Vm(?:HWM|RSS):\s+(\d+)/gm), ([, size]) => size / 1024);
  return { now, peak };
}

export function socketsOf(pid) {
  return readdirSync(`/proc/${pid}/fd`).filter((descriptor) => {
    try {
      return readlinkSync(`/proc/${pid}/fd/${descriptor}`).startsWith('socket:');
    } catch {
      return false; // It closed meanwhile.
    }
  }).length;
}
