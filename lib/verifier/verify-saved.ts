import type { AddressCheck, CheckAddress } from './addresses.js';
import type { IpAddress } from './ip-list.js';
import { judge, type Judgement, type Verification } from './judge.js';
import type { SavedRequest } from './saved/record.js';
import type { Trust } from './trust.js';

export interface Checks {
  readonly trust: Trust;
  /** Absent if the operator named no IP list and no domain. */
  readonly checkAddress?: CheckAddress;
  readonly diagnose?: boolean;
}

export interface Finding extends Verification {
  /** What verified the request. */
  readonly by?: 'signature' | AddressCheck['check'];
  /** The Unix time that it was judged at. */
  readonly at: number;
  readonly signatures: Judgement['signatures'];
  readonly address?: readonly AddressCheck[];
}

/** Judges a request by its signatures or, only if it has none, by its address. */
export async function verifySaved(
  { request, at, ip }: SavedRequest & { readonly at: number },
  { trust, checkAddress, diagnose }: Checks,
): Promise<Finding> {
  const { overall, signatures } = await judge(request, { trust, at, diagnose });
  const finding = { ...overall, at, signatures };
  if (overall.outcome === 'verified') return { ...finding, by: 'signature' };
  return overall.outcome === 'unsigned' && checkAddress ? byAddress(finding, ip, checkAddress) : finding;
}

async function byAddress(
  unsigned: Finding,
  ip: IpAddress | undefined,
  check: CheckAddress,
): Promise<Finding> {
  if (!ip)
    return { ...unsigned, detail: `${unsigned.detail} It has no recorded IP address that can be read.` };
  const address = await check(ip);
  const passed = address.find(({ result }) => result === 'pass');
  if (passed) {
    return {
      ...unsigned,
      outcome: 'verified',
      detail: passed.detail,
      by: passed.check,
      agent: passed.agent,
      address,
    };
  }
  const outcome = address.some(({ result }) => result === 'unknown') ? 'unverified' : 'unsigned';
  return {
    ...unsigned,
    outcome,
    detail: [unsigned, ...address].map(({ detail }) => detail).join(' '),
    address,
  };
}
