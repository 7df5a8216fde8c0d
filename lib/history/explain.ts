import type { AuditRecord, Quote } from '../audit/record.js';
import { decodeText } from '../http/text.js';
import type { Evidence } from '../refusal/refusal.js';
import { ruleLine } from '../refusal/terminal.js';
import { readDocument } from './files.js';
import { creditOwed } from './licences.js';
import type { HistoryRecord } from './query.js';

/** A record, with the text of each document that the history still holds. */
export interface FullRecord extends HistoryRecord {
  readonly terms?: readonly (Evidence & { readonly text?: string })[];
}

/** The values are text from sites and agents: escape them for wherever they are shown. */
export type Explanation = [label: string, value: string][];

const DOCUMENT_NAMES = { robots: 'robots.txt', licence: 'Licence', tdmrep: 'TDMRep', manifest: 'Manifest' };
const CACHE_USES = {
  hit: 'From the cache, so the site got no request.',
  collapsed: "From another request's fetch of the same page.",
};

export function withDocuments(folder: string, record: HistoryRecord): FullRecord {
  const terms = record.terms?.map((document) => {
    const bytes = document.sha256 === undefined ? undefined : readDocument(folder, document.sha256);
    return { ...document, text: bytes && decodeText(bytes) };
  });
  return { ...record, terms };
}

/** What `why` and the status page say of one request. */
export function explain(record: FullRecord): Explanation {
  const { probe, agent, uses, code, rule, source, terms = [], keyId, nonce, cache, waitedMs } = record;
  const credit = record.attribution ? record.licences?.join(', ') : creditOwed(record);
  const robots = terms.find(({ kind }) => kind === 'robots');
  const decidedBy = source ?? robots?.url;
  const written =
    rule?.line && decidedBy === robots?.url && robots?.text?.split(/\r\n?|\n/)[rule.line - 1]?.trim();
  const rows: [string, string | false | undefined][] = [
    ['Damaged', record.damaged && 'This record comes from damaged bytes, and may be altered.'],
    ['Request', `${record.method} ${record.url}`],
    ['Time', record.time],
    ['Id', record.id],
    ['Asked by', probe ? `the proxy itself (${probe})` : (agent ?? 'an agent with no name')],
    ['Label', record.label],
    ['Part of', record.parent && `request ${record.parent}`],
    ['Use', uses?.join(', ')],
    ['Outcome', `${record.outcome}, with status ${record.status}${code ? ` (${code})` : ''}`],
    ['Why', record.detail ?? (probe ? undefined : reasonForYes(record))],
    ['Rule', rule && `${ruleLine(rule)}${decidedBy ? ` in ${decidedBy}` : ''}`],
    ['Written as', written && written !== rule?.text ? written.slice(0, 500) : undefined],
    ['Fix', record.fix],
    ['Observed', record.observed && `The operator's rules would have refused it as ${record.observed}.`],
    ...terms.map((document): [string, string] => [DOCUMENT_NAMES[document.kind], describeDocument(document)]),
    ['Standard licence', record.standards?.join(', ')],
    ...(record.statements ?? []).map((statement): [string, string] => ['Page stated', statement]),
    ['Name', record.productToken],
    ['Signature', keyId ? `key ${keyId}, nonce ${nonce ?? 'not recorded'}` : 'none'],
    [
      'Cache',
      cache
        ? CACHE_USES[cache]
        : record.revalidated && 'The site answered 304, so the body came from the cache.',
    ],
    ['Owed', credit && `Credit to the publisher, under ${credit}`],
    ['Reported', record.telemetryId && `with Content-Telemetry-ID ${record.telemetryId}`],
    ['Account', record.account],
    ['Price', record.payment && describeQuote(record.payment)],
    ['Paid', record.paid && describeQuote(record.paid)],
    ['Body', `${record.bytes} bytes${record.sha256 ? `, SHA-256 ${record.sha256}` : ''}`],
    ['Took', `${record.ms} ms${waitedMs ? `, of which ${waitedMs} ms waiting for a turn` : ''}`],
  ];
  return rows.filter((row): row is [string, string] => Boolean(row[1]));
}

function reasonForYes({ service, rule, terms, licences }: AuditRecord): string | undefined {
  if (service) return "The host is one of the operator's services, so no site's terms apply.";
  if (!terms) return undefined;
  const access = rule ? 'A line of robots.txt allows it' : 'No line of robots.txt refuses it';
  return `${access}, and ${licences ? 'no statement or licence' : 'nothing else that the site states'} rules out this use.`;
}

function describeDocument({
  url,
  status,
  sha256,
  fetchedAt,
  stale,
  text,
}: Evidence & { text?: string }): string {
  const content = sha256
    ? `SHA-256 ${sha256}${text === undefined ? ' (its text is missing or damaged)' : ''}`
    : 'no file';
  return `${url}, fetched ${fetchedAt}${status ? ` with status ${status}` : ''}${stale ? ', an older copy while the site failed' : ''}: ${content}`;
}

function describeQuote({ scheme, amount, currency }: Quote): string {
  return `${amount ? `${amount} ${currency}` : 'not stated'} (${scheme})`;
}
