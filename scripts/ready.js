// Installs the dependencies if any is missing, so that `npm start` and `npm test` work in a bare clone.
import { spawnSync } from 'node:child_process';

// On Windows npm is a batch file, which only a shell can start.
const npm = (command, stdio) => spawnSync(`npm ${command}`, { shell: true, stdio }).status === 0;

const isInstalled = npm('ls --include=dev', 'ignore') || npm('ci --include=dev --ignore-scripts', 'inherit');
process.exitCode = isInstalled ? 0 : 1;
