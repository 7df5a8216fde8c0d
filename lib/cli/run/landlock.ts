import { spawn } from 'node:child_process';
import { on } from 'node:events';
import type { Socket } from 'node:net';
import { getSystemErrorName } from 'node:util';
import { type AgentCommand, type AgentProcess, type ExitStatus, exitStatusOf } from './agent-process.js';

/** The number of the system call prctl. Those of Landlock are the same on all of these processors. */
const PRCTL: Partial<Record<string, number>> = {
  x64: 157,
  arm64: 167,
  riscv64: 167,
  loong64: 167,
  ppc64: 171,
  arm: 172,
  ia32: 172,
  s390x: 172,
};

export const HAS_LANDLOCK_CALLS = process.platform === 'linux' && process.arch in PRCTL;
export const NEEDS_LANDLOCK = 'needs Linux 6.7 or later, with Landlock';

// Node cannot make system calls, and nearly every Linux has Perl. This restricts itself, answers on descriptor 3
// with 0 or an errno, reads the agent's environment from there, and becomes the agent. If that fails, it answers again.
const RESTRICT_THEN_EXEC = String.raw`
  my ($CREATE_RULESET, $ADD_RULE, $RESTRICT_SELF) = (444, 445, 446);
  my ($CONNECT_TCP, $RULE_NET_PORT, $SET_NO_NEW_PRIVS) = (2, 2, 38);
  my ($prctl, $ports, @command) = @ARGV;
  my %closed = map { $_ => 1 } split /,/, $ports;
  open my $run, '+<&=', 3 or exit 1;
  sub fail { syswrite $run, 0 + $!; exit 1 }

  my $ruleset = syscall $CREATE_RULESET, my $handled = pack('Q Q', 0, $CONNECT_TCP), 16, 0;
  $ruleset >= 0 or fail;
  # Landlock's rules can only allow, so every other port needs one.
  for my $port (0 .. 65535) {
    next if $closed{$port};
    syscall($ADD_RULE, $ruleset, $RULE_NET_PORT, my $rule = pack('Q Q', $CONNECT_TCP, $port), 0) == 0 or fail;
  }
  # A process without CAP_SYS_ADMIN must first give up setuid programs.
  syscall($RESTRICT_SELF, $ruleset, 0) == 0
    or syscall(0 + $prctl, $SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && syscall($RESTRICT_SELF, $ruleset, 0) == 0
    or fail;
  syswrite $run, 0;

  %ENV = map { split /=/, $_, 2 } split /\0/, do { local $/; <$run> } or exit 1;
  exec { $command[0] } @command or fail;`;

/** A process that has closed some ports to itself, and waits to become the agent. */
export interface RestrictedProcess {
  /** Resolves once the ports are closed; or with the reason why this system cannot close them. */
  readonly failure: Promise<string | undefined>;
  start(env: NodeJS.ProcessEnv): AgentProcess;
  /** Ends the process if the agent was never started. */
  discard(): void;
}

/**
 * Forbids TCP connections to `ports` with Landlock, which needs neither root nor a namespace. It takes about as
 * long as a private proxy takes to start, so it begins before the agent's environment is known.
 */
export function restrictPorts(ports: readonly number[], agent: AgentCommand): RestrictedProcess {
  const args = [String(PRCTL[process.arch]), ports.join(), ...agent];
  const child = spawn('perl', ['-e', RESTRICT_THEN_EXEC, '--', ...args], {
    stdio: ['inherit', 'inherit', 'inherit', 'pipe'],
    // The user's PERL5OPT or a missing locale must not affect this program.
    env: { PATH: process.env.PATH },
  });
  const exit = exitStatusOf(child);
  // If Perl is missing, the channel closes too, and `failure` reports that.
  exit.catch(() => {});
  const channel = child.stdio[3] as Socket;
  const answers = on(channel, 'data', { close: ['close'] }) as AsyncIterator<[Buffer], undefined>;
  /** `undefined` once the channel has closed, which a successful exec does too. */
  const nextErrno = (): Promise<number | undefined> =>
    answers.next().then(
      ({ value }) => value && Number(String(value[0])),
      () => undefined,
    );

  const ended = async (): Promise<ExitStatus> => {
    const errno = await nextErrno();
    if (!errno) return exit;
    const code = getSystemErrorName(-errno);
    throw Object.assign(new Error(`spawn ${agent[0]} ${code}`), { code });
  };
  return {
    failure: nextErrno().then((errno) =>
      errno === undefined ? 'needs perl' : errno ? NEEDS_LANDLOCK : undefined,
    ),
    start(env) {
      const set = Object.entries(env).filter(([, value]) => value !== undefined);
      channel.end(set.map((pair) => pair.join('=')).join('\0'));
      return { child, ended: ended() };
    },
    discard: () => void channel.destroy(),
  };
}
