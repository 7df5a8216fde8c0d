import type { IpAddress } from '../../http/address.js';
import type { VerifyOutcome } from '../../signature/verify/failure.js';
import type { AddressCheck, AddressChecker } from '../addresses.js';
import { likelyName, namesIn } from '../claim.js';
import type { Trust } from '../trust.js';
import { type SignatureResults, type Verification, verifySignatures } from '../verification.js';
import type { LogEntry } from './file.js';
import type { SavedRequest } from './record.js';

export interface VerifyChecks {
  readonly trust: Trust;
  /** Absent if the operator named no IP list and no domain. */
  readonly addresses?: AddressChecker;
  readonly diagnose?: boolean;
}

export interface SavedVerification extends Verification {
  /** What verified the request. */
  readonly by?: 'signature' | AddressCheck['check'];
  /** The Unix time that it was verified at. */
  readonly at: number;
  readonly signatures: SignatureResults['signatures'];
  readonly address?: readonly AddressCheck[];
  /** Absent if `User-Agent` claims no name. */
  readonly claim?: Claim;
}

/** The name that a request claims, and what its signature and its address say of that. */
export interface Claim {
  readonly name: string;
  readonly result: 'verified' | 'failed' | 'not_checkable';
}

/** Checks both a request's signatures and its address. The address decides the outcome only if it has no signature. */
export async function verifySaved(
  { request, at, ip }: SavedRequest & { readonly at: number },
  { trust, addresses, diagnose }: VerifyChecks,
): Promise<SavedVerification> {
  const userAgent = request.fields.get('user-agent') ?? '';
  const { overall, signatures } = await verifySignatures(request, { trust, at, diagnose });
  const address = ip && (await addresses?.check(ip, userAgent));
  const passed = address?.find(({ result }) => result === 'pass');
  const name = passed?.name ?? namesIn(userAgent, addresses?.names ?? [])[0] ?? likelyName(userAgent);
  const claim = name === undefined ? undefined : claimOf(name, overall, address ?? []);
  const warnings = new Set(signatures.flatMap((signature) => signature.warnings ?? []));
  if (name && passed && !passed.name)
    warnings.add(
      `${passed.agent} is bound to no name, so it vouches for the address and not for the name claimed.`,
    );

  const verification = {
    ...overall,
    at,
    signatures,
    ...(address && { address }),
    ...(claim && { claim }),
    ...(warnings.size > 0 && { warnings: [...warnings] }),
  };
  if (overall.outcome === 'verified') return { ...verification, by: 'signature' };
  return overall.outcome === 'unsigned' && addresses ? byAddress(verification) : verification;
}

function byAddress(unsigned: SavedVerification): SavedVerification {
  const { address, claim } = unsigned;
  const saying = (...more: string[]): string => [unsigned.detail, ...more].join(' ');
  if (!address) return { ...unsigned, detail: saying('It has no recorded IP address that can be read.') };
  if (address.length === 0) {
    const unbound = claim
      ? `No list or domain is bound to ${claim.name}; to check it, give --ip-list ${claim.name}=LIST or --rdns ${claim.name}=DOMAIN.`
      : 'Its User-Agent has none of the names that the lists and domains are bound to.';
    return { ...unsigned, detail: saying(unbound) };
  }
  const passed = address.find(({ result }) => result === 'pass');
  if (passed) {
    const { detail, check: by, agent } = passed;
    return { ...unsigned, outcome: 'verified', detail, by, agent };
  }
  const outcome = address.some(({ result }) => result === 'unknown') ? 'unverified' : 'unsigned';
  return { ...unsigned, outcome, detail: saying(...address.map(({ detail }) => detail)) };
}

/** A name fails if either its signature or its address does. A signature by an untrusted agent was never checked. */
function claimOf(
  name: string,
  { outcome, step, agent }: Verification,
  address: readonly AddressCheck[],
): Claim {
  const results = address.filter((check) => check.name === name).map(({ result }) => result);
  const addressFails = results.length > 0 && results.every((result) => result === 'fail');
  const signatureFails = step !== undefined && step !== 'trust' && step !== 'directory';
  if (addressFails || signatureFails) return { name, result: 'failed' };
  const provesAgent = outcome === 'verified' && agent !== undefined;
  return { name, result: provesAgent || results.includes('pass') ? 'verified' : 'not_checkable' };
}

/** Lines verified at once, so that their DNS queries overlap. */
const WINDOW = 32;

export type LineResult = { readonly line: number } & (SavedVerification | { readonly error: string });

/** The requests that share an agent and an outcome, with the first of them as an example. */
export interface LogGroup {
  readonly agent?: string;
  /** In place of the agent, for requests that were verified by a key which is tied to none. */
  readonly keyId?: string;
  readonly outcome: VerifyOutcome;
  count: number;
  readonly line: number;
  readonly detail: string;
}

/** The requests that claim one name. */
export interface NameGroup extends Record<Claim['result'], number> {
  readonly name: string;
  requests: number;
  /** The agents, lists and domains that verified them. A signature proves its agent, whatever name goes with it. */
  readonly verifiedBy: string[];
}

export interface LogSummary {
  readonly requests: number;
  /** Lines that hold no request. */
  readonly unreadable: number;
  /** Signed requests with no recorded time. */
  readonly untimed: number;
  readonly outcomes: Readonly<Record<VerifyOutcome, number>>;
  /** The largest first. */
  readonly groups: readonly LogGroup[];
  /** The most claimed first. */
  readonly names: readonly NameGroup[];
  /** Each different warning, with the first line that has it. */
  readonly warnings: readonly WarningGroup[];
}

export interface WarningGroup {
  readonly warning: string;
  count: number;
  readonly line: number;
}

function tallyClaim(
  names: Map<string, NameGroup>,
  { claim, outcome, agent, address }: SavedVerification,
): void {
  if (!claim) return;
  const { name, result } = claim;
  const key = name.toLowerCase();
  const group = names.get(key) ?? {
    name,
    requests: 0,
    verified: 0,
    failed: 0,
    not_checkable: 0,
    verifiedBy: [],
  };
  names.set(key, group);
  group.requests++;
  group[result]++;
  const by = (outcome === 'verified' && agent) || address?.find((check) => check.result === 'pass')?.agent;
  if (result === 'verified' && by && !group.verifiedBy.includes(by)) group.verifiedBy.push(by);
}

/** Verifies each line at its own time, and reports them in order. `fallback` fills in what a line lacks. */
export async function verifyLog(
  entries: Iterable<LogEntry>,
  checks: VerifyChecks,
  fallback: { readonly at: number; readonly ip?: IpAddress },
  report: (verification: LineResult) => void,
): Promise<LogSummary> {
  const outcomes = { verified: 0, invalid: 0, expired: 0, unknown_bot: 0, unverified: 0, unsigned: 0 };
  const counts = { requests: 0, unreadable: 0, untimed: 0 };
  const groups = new Map<string, LogGroup>();
  const names = new Map<string, NameGroup>();
  const warnings = new Map<string, WarningGroup>();

  async function verifyLine({ line, saved }: LogEntry): Promise<LineResult> {
    if (saved instanceof Error) return { line, error: `Line ${line} ${saved.message}.` };
    const { request, at = fallback.at, ip = fallback.ip } = saved;
    const verification = await verifySaved({ request, at, ip }, checks);
    if (saved.at === undefined && verification.signatures.length > 0) counts.untimed++;
    return { line, ...verification };
  }

  function tally(verification: LineResult): void {
    report(verification);
    counts['error' in verification ? 'unreadable' : 'requests']++;
    if ('error' in verification) return;
    const { agent, outcome, line, detail } = verification;
    const keyId = outcome === 'verified' && !agent ? verification.keyId : undefined;
    const key = `${outcome} ${agent} ${keyId}`;
    const group = groups.get(key) ?? { agent, ...(keyId && { keyId }), outcome, count: 0, line, detail };
    groups.set(key, group);
    group.count++;
    outcomes[outcome]++;
    tallyClaim(names, verification);
    for (const warning of verification.warnings ?? []) {
      const alike = warnings.get(warning) ?? { warning, count: 0, line };
      warnings.set(warning, alike);
      alike.count++;
    }
  }

  const pending: Promise<LineResult>[] = [];
  for (const entry of entries) {
    pending.push(verifyLine(entry));
    const oldest = pending.length >= WINDOW && pending.shift();
    if (oldest) tally(await oldest);
  }
  for (const verification of pending) tally(await verification);
  return {
    ...counts,
    outcomes,
    groups: [...groups.values()].sort((a, b) => b.count - a.count),
    names: [...names.values()].sort((a, b) => b.requests - a.requests),
    warnings: [...warnings.values()],
  };
}
