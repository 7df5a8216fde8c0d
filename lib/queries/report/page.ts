// One request, as the report tells it.
import { creditOwed, licencesOf, type NamedLicence } from '../../history/licences.js';
import { hostOf, type HistoryRecord } from '../../history/query.js';
import { type Money, formatMicros, parseMoney } from '../../payment/money.js';
import { CATALOGUE, type Entry } from '../../refusal/catalogue.js';
import { ruleLine } from '../../refusal/terminal.js';
import { USE_NAMES } from './wording.js';

export const FETCHED = 'Fetched';
export const REFUSED = 'Refused';

export interface Page {
  readonly record: HistoryRecord;
  readonly site: string;
  readonly result: string;
  readonly agent: string;
  readonly uses: readonly string[];
  readonly licences: readonly NamedLicence[];
  /** Why credit is owed, if it is. */
  readonly credit: string | undefined;
  readonly paid: Money | undefined;
  /** The kind of refusal or failure, in a few words. */
  readonly reason: string | undefined;
  /** The line that decided, and where it stands. */
  readonly rule: string | undefined;
  readonly documents: readonly string[];
  readonly notes: readonly string[];
}

export const PAGE_COLUMNS: Record<string, (page: Page) => string | number | undefined> = {
  'Time (UTC)': ({ record }) => record.time,
  Site: ({ site }) => site,
  Page: ({ record }) => record.url,
  Result: ({ result }) => result,
  Agent: ({ agent }) => agent,
  Label: ({ record }) => record.label,
  Use: ({ uses }) => listed(uses),
  Licence: ({ licences }) => listed(licences.map(({ name }) => name)),
  'Licence address': ({ licences }) => listed(licences.map(({ url }) => url)),
  'Credit owed': ({ credit }) => credit,
  'Stated by the page': ({ record }) => listed(record.statements ?? []),
  Paid: ({ paid }) => paid && formatMicros(paid.micros),
  Currency: ({ paid }) => paid?.currency,
  Reason: ({ reason }) => reason,
  Explanation: ({ record }) => record.detail,
  'Deciding rule': ({ rule }) => rule,
  'Governing documents': ({ documents }) => listed(documents),
  Notes: ({ notes }) => listed(notes),
  Method: ({ record }) => record.method,
  Status: ({ record }) => record.status,
  Code: ({ record }) => record.code,
  'Signing key': ({ record }) => record.keyId,
  'Request id': ({ record }) => record.id,
};

/** Several values in one cell. */
export function listed(values: readonly string[]): string {
  return values.join(' | ');
}

export function pageOf(record: HistoryRecord, documents: readonly string[]): Page {
  const { code, rule, source, paid } = record;
  const result = resultOf(record);
  const licences = licencesOf(record);
  const creditUnder = creditOwed(record, licences);
  return {
    record,
    site: hostOf(record) || '(no site)',
    result,
    agent: agentOf(record),
    uses: record.uses?.map((use) => USE_NAMES[use] ?? use) ?? [],
    licences,
    credit: creditUnder && `Yes: under ${creditUnder}`,
    paid: paid && parseMoney(paid.amount, paid.currency),
    reason: code && ((CATALOGUE[code] as Entry | undefined)?.title ?? code),
    rule: rule && `${ruleLine(rule)}${source ? ` in ${source}` : ''}`,
    documents,
    notes: notesOn(record),
  };
}

function agentOf({ probe, agent, productToken }: HistoryRecord): string {
  if (probe) return 'The proxy itself';
  return agent && productToken ? `${agent}, as ${productToken}` : (agent ?? productToken ?? 'Unnamed agent');
}

function resultOf({ outcome, status, method, service, probe }: HistoryRecord): string {
  if (outcome !== 'allowed') return outcome === 'refused' ? REFUSED : 'Failed';
  if (service) return "Call to the operator's own service";
  if (probe) return "Proxy's own request";
  if (status === 402) return 'Site asked for payment';
  if (status >= 400) return 'Site answered with an error';
  if (status >= 300 && status !== 304) return 'Redirected';
  return method === 'HEAD' ? 'Headers only' : FETCHED;
}

function notesOn({
  damaged,
  cache,
  revalidated,
  account,
  payment,
  paid,
  telemetryId,
}: HistoryRecord): string[] {
  return [
    damaged && 'This record was damaged, and may be altered',
    cache && 'From a copy that the proxy held',
    revalidated && 'The site confirmed that the copy held was current',
    account && `Under the account ${account}`,
    payment?.amount && !paid && `The price of ${payment.amount} ${payment.currency} was not paid`,
    paid?.claimed && `The site claimed ${paid.claimed}`,
    telemetryId && 'Usage report made',
  ].filter((note) => typeof note === 'string');
}
