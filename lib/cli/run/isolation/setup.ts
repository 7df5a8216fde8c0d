// A program of its own, which namespace.ts runs inside the new namespaces with the right to configure them.
// It opens the listeners and hands them to its parent. A socket stays in the namespace where it was made,
// so the parent can then accept the agent's connections from outside, and this process can end.
import { spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Address } from '../../../config/hosts.js';
import type { SecretPaths } from './secret-paths.js';

export interface SetupRequest {
  readonly listeners: readonly Address[];
  readonly names: Record<string, string>;
  readonly hidden: SecretPaths;
}

// A browser that finds only loopback tells its pages that it is offline. So there is one more interface, which
// leads nowhere, if the kernel has one of these kinds. Its address is the dummy address of RFC 7600. Its MTU is
// too small for IPv6, whose address would appear a second later and fail requests with ERR_NETWORK_CHANGED.
const DUMMY = { name: 'goodguest0', kinds: ['dummy', 'bridge'], address: '192.0.0.8', mtu: '1200' };

// Node has neither ioctl nor netlink. Every Debian and Ubuntu has Perl, even where it has no `ip`.
const CONFIGURE_INTERFACES = String.raw`
  use Socket qw(:DEFAULT inet_pton);
  my ($SIOCSIFFLAGS, $SIOCSIFADDR, $SIOCSIFNETMASK, $IFF_UP) = (0x8914, 0x8916, 0x891c, 1);
  my ($AF_NETLINK, $RTM_NEWLINK, $REQUEST_ACK_CREATE) = (16, 16, 0x405);
  my ($IFLA_IFNAME, $IFLA_MTU, $IFLA_LINKINFO, $IFLA_INFO_KIND) = (3, 4, 18, 1);
  sub set {
    my ($family, $request, $value) = @_;
    my $socket;
    socket($socket, $family, SOCK_DGRAM, 0) && ioctl($socket, $request, $value)
      or die "cannot configure an interface: $!\n";
  }
  sub add_ipv4 {
    my ($name, $address) = @_;
    set(AF_INET, $SIOCSIFADDR, pack('a16 a24', $name, pack_sockaddr_in(0, inet_aton($address))));
    set(AF_INET, $SIOCSIFNETMASK, pack('a16 a24', $name, pack_sockaddr_in(0, INADDR_BROADCAST)));
  }
  sub attribute { pack('S S a* x!4', 4 + length $_[1], @_) }
  sub add_dummy {
    my $link = pack('x8 L L', $IFF_UP, $IFF_UP)
      . attribute($IFLA_IFNAME, pack('Z*', '${DUMMY.name}'))
      . attribute($IFLA_MTU, pack('L', ${DUMMY.mtu}))
      . attribute($IFLA_LINKINFO, attribute($IFLA_INFO_KIND, pack('Z*', $_[0])));
    my ($socket, $answer);
    socket($socket, $AF_NETLINK, SOCK_RAW, 0)
      && send($socket, pack('L S S x8', 16 + length $link, $RTM_NEWLINK, $REQUEST_ACK_CREATE) . $link, 0)
      && sysread($socket, $answer, 4096)
      && unpack('x16 l', $answer) == 0;
  }

  set(AF_INET, $SIOCSIFFLAGS, pack('a16 s x22', 'lo', $IFF_UP));
  while (my ($index, $address) = each @ARGV) {
    if ($address !~ /:/) { add_ipv4("lo:$index", $address) }
    else { set(AF_INET6, $SIOCSIFADDR, pack('a16 L l', inet_pton(AF_INET6, $address), 128, 1)) }
  }
  for my $kind (qw(${DUMMY.kinds.join(' ')})) {
    if (add_dummy($kind)) { add_ipv4('${DUMMY.name}', '${DUMMY.address}'); last }
  }`;

/** Says whether the program is installed, and throws if it fails. */
function runIfInstalled(program: string, ...args: string[]): boolean {
  const { error, status, stderr } = spawnSync(program, args, { encoding: 'utf8' });
  if (error) return false;
  if (status !== 0) throw new Error(stderr);
  return true;
}

function configureInterfaces(addresses: string[]): void {
  if (runIfInstalled('perl', '-e', CONFIGURE_INTERFACES, '--', ...addresses)) return;
  if (!runIfInstalled('ip', 'link', 'set', 'lo', 'up')) throw new Error('it needs either perl or ip');
  for (const address of addresses) runIfInstalled('ip', 'address', 'add', address, 'dev', 'lo');
  const addDummy = (kind: string): boolean =>
    spawnSync('ip', ['link', 'add', DUMMY.name, 'mtu', DUMMY.mtu, 'up', 'type', kind]).status === 0;
  if (DUMMY.kinds.some(addDummy)) runIfInstalled('ip', 'address', 'add', DUMMY.address, 'dev', DUMMY.name);
}

function mount(...args: string[]): void {
  if (!runIfInstalled('mount', '--no-mtab', ...args)) throw new Error('it needs the program mount');
}

/** The files come first, since some may be in the folder. */
function hide({ files, stateDir }: SecretPaths): void {
  for (const file of files) mount('--bind', '/dev/null', file);
  if (stateDir) mount('-t', 'tmpfs', '-o', 'ro,mode=700', 'goodguest', stateDir);
}

/** Covers /etc/hosts, in this mount namespace alone, with a copy that has `names`. */
function mountHosts(names: Record<string, string>): void {
  const own = Object.entries(names).map(([name, address]) => `${address} ${name}\n`);
  const others = readFileSync('/etc/hosts', 'utf8').replace(/\S+/g, (word) =>
    Object.hasOwn(names, word.toLowerCase()) ? '' : word,
  );
  const folder = mkdtempSync(join(tmpdir(), 'goodguest-'));
  try {
    const copy = join(folder, 'hosts');
    writeFileSync(copy, own.join('') + others);
    mount('--bind', copy, '/etc/hosts');
  } finally {
    rmSync(folder, { recursive: true });
  }
}

async function setUp({ listeners, names, hidden }: SetupRequest): Promise<void> {
  const addresses = new Set(listeners.map(({ host }) => host));
  configureInterfaces([...addresses].filter((address) => address !== '127.0.0.1' && address !== '::1'));
  if (Object.keys(names).length > 0) mountHosts(names);
  hide(hidden);
  for (const [index, address] of listeners.entries()) {
    const server = createServer();
    try {
      await once(server.listen(address), 'listening');
    } catch (error) {
      // localhost stands for both addresses, and IPv6 may be switched off.
      if (address.host === '::1') continue;
      throw error;
    }
    process.send?.(index, server);
  }
  process.send?.('ready');
}

process.on('disconnect', () => process.exit());
try {
  await setUp(JSON.parse(readFileSync(0, 'utf8')) as SetupRequest);
} catch (error) {
  console.error((error as Error).message);
  process.exit(1);
}
