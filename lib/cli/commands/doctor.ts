import { UsageError } from '../../config/errors.js';
import { type Address, parseAddress } from '../../config/hosts.js';
import { firstSet, parseProxy, PROXY_VARIABLES } from '../../shims/node/proxy.cjs';
import { defineCommand, repeated } from '../command.js';
import { checkJava, checkShim, checkVariables, CLIENT_NAMES } from '../doctor/environment.js';
import { type DoctorFinding, formatFinding } from '../doctor/finding.js';
import { checkDirectAccess, checkKey, checkProxy } from '../doctor/network.js';

interface DoctorOptions {
  readonly probe?: string[];
  readonly timeout: string;
  readonly json?: boolean;
}

// A name and an address, since a network may block DNS and nothing else.
const PROBES = ['example.com:443', '1.1.1.1:443'];

export const command = defineCommand(
  'doctor',
  "From the agent's side: is the proxy used, is there a way around it, is the key listed?",
  'goodguest doctor --probe example.com:443',
)
  .option(
    '--probe <host:port>',
    `try a direct connection to this; may be repeated (default: ${PROBES.join(', ')})`,
    repeated,
  )
  .option('--timeout <seconds>', 'longest wait on the network', '5')
  .option('--json', 'print one JSON object')
  .action(async (options: DoctorOptions) => {
    const seconds = Number(options.timeout);
    if (!(seconds >= 0.1 && seconds <= 600)) throw new UsageError('--timeout takes 0.1 to 600 seconds.');
    const findings = await runChecks(
      process.env,
      (options.probe ?? PROBES).map(readProbe),
      Math.round(seconds * 1000),
    );
    const ok = findings.every(({ status }) => status !== 'fail');
    console.log(options.json ? JSON.stringify({ ok, findings }) : findings.map(formatFinding).join('\n'));
    process.exitCode = ok ? 0 : 1;
  });

function readProbe(text: string): Address {
  const address = parseAddress(text.trim());
  // Nothing listens on port 0, so such a probe could only ever pass.
  if (address?.port) return address;
  throw new UsageError(`--probe takes HOST:PORT, such as example.com:443, not ${JSON.stringify(text)}.`);
}

/** Every check of an agent's environment and network. `milliseconds` bounds each wait on the network. */
async function runChecks(
  environment: NodeJS.ProcessEnv,
  probes: readonly Address[],
  milliseconds: number,
): Promise<DoctorFinding[]> {
  const asked = checkProxy(parseProxy(firstSet(environment, PROXY_VARIABLES) ?? ''), milliseconds);
  const findings = await Promise.all([
    asked.then(([answer]) => answer),
    ...CLIENT_NAMES.map((name) => checkShim(name, environment)),
    checkJava(environment),
    checkDirectAccess(probes, milliseconds),
    asked.then(([, description]) => checkKey(description, milliseconds)),
  ]);
  return [checkVariables(environment), ...findings];
}
