import { Resolver } from 'node:dns/promises';
import { existsSync } from 'node:fs';
import { isIP } from 'node:net';
import { UsageError } from '../../config/errors.js';
import { formatAddress, parseAddress, parseHostname } from '../../config/hosts.js';
import type { Settings } from '../../config/schema.js';
import { readTextFile } from '../../config/text-file.js';
import type { IpAddress } from '../../http/address.js';
import { forTerminal } from '../../refusal/escape.js';
import { toSeconds } from '../../signature/lifetimes.js';
import type { KeySet } from '../../signature/verify/key-set.js';
import { AddressChecker, type AddressSource } from '../../verifier/addresses.js';
import { isName } from '../../verifier/claim.js';
import { parseIp } from '../../verifier/ip-list.js';
import { parseOwnJson } from '../../verifier/json.js';
import { retriever } from '../../verifier/retrieve.js';
import { type LogEntry, readSavedFile } from '../../verifier/saved/file.js';
import { parseTime, type SavedRequest, TIME_FORMS } from '../../verifier/saved/record.js';
import { type VerifyChecks, verifyLog, verifySaved } from '../../verifier/saved/verify.js';
import { givenKeys, Trust } from '../../verifier/trust.js';
import { type CommonOptions, defineCommand, repeated, settingsFor } from '../command.js';
import { describeSummary, describeVerification } from '../findings.js';

interface Options extends CommonOptions {
  readonly trust?: string[];
  readonly keys?: string;
  readonly at?: number;
  readonly ip?: IpAddress;
  readonly ipList?: AddressSource[];
  readonly rdns?: AddressSource[];
  readonly dnsServer?: string;
  readonly allowPrivate?: string[];
  readonly json?: boolean;
}

export const command = defineCommand(
  'verify',
  'Verify the signature of a saved request, or of each request in a log.',
  'goodguest verify request.json --trust https://bots.example.com',
)
  .argument('<file>', 'a JSON object of headers, JSON Lines or a raw HTTP head; - for standard input')
  .option('--trust <url>', "accept this agent: its own URL or its directory's (repeatable)", repeated)
  .option('--keys <file>', "accept the keys of this JWK Set; beside one --trust, as that agent's")
  .option(
    '--at <time>',
    'judge at this time (default: the recorded time, or now)',
    flagParser('--at', parseTime, TIME_FORMS),
  )
  .option('--ip <address>', 'where the request came from', flagParser('--ip', parseIp, 'an IP address'))
  .option('--ip-list <name=url|file>', 'the address ranges of the bot with this name (repeatable)', sources)
  .option('--rdns <name=domain>', 'the domain of the hosts of the bot with this name (repeatable)', sources)
  .option(
    '--dns-server <address>',
    "ask this server for --rdns (default: the system's)",
    flagParser('--dns-server', parseServer, 'an IP address, with or without a port'),
  )
  .option('--allow-private <cidr>', 'let a directory or list be at these addresses (repeatable)', repeated)
  .option('--json', 'print one JSON line for each request; a log ends with a summary')
  .action(async (path: string, options: Options) => {
    const settings = settingsFor(options, { 'network.allowPrivate': options.allowPrivate });
    const keys = options.keys === undefined ? undefined : readKeys(options.keys);
    const checks = {
      trust: new Trust(options.trust ?? [], keys, settings),
      addresses: addressChecker(options, settings),
    };
    const file = await readSavedFile(path);
    const isVerified = await ('log' in file
      ? runLog(file.log, checks, options)
      : runOne(file.single, checks, options));
    process.exitCode = isVerified ? 0 : 1;
  });

async function runOne(saved: SavedRequest, checks: VerifyChecks, options: Options): Promise<boolean> {
  const { at = saved.at ?? toSeconds(Date.now()), ip = saved.ip } = options;
  const verification = await verifySaved({ ...saved, at, ip }, { ...checks, diagnose: true });
  if (verification.outcome === 'unsigned' && checks.addresses && !ip) {
    throw new UsageError(
      '--ip-list and --rdns need the address that the request came from: give it in --ip.',
    );
  }
  console.log(options.json ? JSON.stringify(verification) : describeVerification(verification));
  return verification.outcome === 'verified';
}

async function runLog(log: Iterable<LogEntry>, checks: VerifyChecks, options: Options): Promise<boolean> {
  const { at = toSeconds(Date.now()), ip, json } = options;
  const summary = await verifyLog(log, checks, { at, ip }, (verification) => {
    if (json) console.log(JSON.stringify(verification));
    else if ('error' in verification) console.error(forTerminal(verification.error));
  });
  console.log(json ? JSON.stringify({ summary }) : describeSummary(summary, at));
  const { requests, unreadable, outcomes } = summary;
  return requests > 0 && outcomes.verified === requests && unreadable === 0;
}

function readKeys(path: string): KeySet {
  const name = `The JWK Set ${path}`;
  return givenKeys(parseOwnJson(readTextFile(path, 'the JWK Set'), name), name);
}

/** Gathers `NAME=VALUE`, or a bare value. In a list with commas, a name holds until the next one. */
function sources(text: string, earlier: AddressSource[] = []): AddressSource[] {
  let name: string | undefined;
  const added = repeated(text).map((part) => {
    const [before = '', after] = part.split(/=(.*)/s).map((half) => half.trim());
    // A URL or a path may have "=" in it too.
    if (after === undefined || /:\/\/|^\.*[/\\]/.test(before) || existsSync(part))
      return { name, value: part };
    if (!isName(before) || !after) {
      throw new UsageError(
        forTerminal(
          `${JSON.stringify(part)} is not a bot's name, "=" and its list or domain, as in FernBot=ips.json.`,
        ),
      );
    }
    name = before;
    return { name, value: after };
  });
  return [...earlier, ...added];
}

function addressChecker(
  { ip, ipList = [], rdns = [], dnsServer }: Options,
  settings: Settings,
): AddressChecker | undefined {
  if (ipList.length + rdns.length === 0) {
    if (ip) throw new UsageError('--ip needs something to check the address against: --ip-list or --rdns.');
    return undefined;
  }
  const parseDomain = (text: string): string | undefined => parseHostname(text.trim().replace(/^\*?\./, ''));
  const domainIn = flagParser('--rdns', parseDomain, 'a domain, such as FernBot=crawl.example.com');
  const domains = rdns.map(({ name, value }) => ({ name, value: domainIn(value) }));
  const dns = new Resolver({ timeout: 2500, tries: 2 });
  if (dnsServer) dns.setServers([dnsServer]);
  return new AddressChecker({ lists: ipList, domains, retrieve: retriever(settings), dns });
}

function parseServer(text: string): string | undefined {
  const server = isIP(text) ? { host: text, port: 53 } : parseAddress(text);
  return server && isIP(server.host) && server.port > 0 ? formatAddress(server) : undefined;
}

function flagParser<T>(
  flag: string,
  parse: (text: string) => T | undefined,
  takes: string,
): (text: string) => T {
  return (text) => {
    const value = parse(text);
    if (value === undefined) throw new UsageError(`${flag} takes ${takes}, not ${JSON.stringify(text)}.`);
    return value;
  };
}
