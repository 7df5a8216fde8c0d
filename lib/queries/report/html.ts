// index.html. It has no script and loads nothing, so that it can be mailed, filed and printed.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { VERSION } from '../../config/package.js';
import type { HistoryQuery } from '../../history/query.js';
import { decodeText } from '../../http/text.js';
import { forHtml, forTerminal } from '../../refusal/escape.js';
import { DOCUMENT_FILE } from './documents.js';
import type { Excerpt } from './excerpt.js';
import { FETCHED, type Page, REFUSED } from './page.js';
import { countOf, paymentsOf, type Site, talliesOf } from './site.js';
import { counted, readableTime } from './wording.js';

export interface Contents {
  readonly query: HistoryQuery;
  readonly sites: number;
  readonly excerpt: Excerpt;
  /** Sentences on what the report as a whole leaves out. */
  readonly limits: readonly string[];
  /** The folder that holds `documents/`. */
  readonly folder: string;
}

export const GENERATOR = '<meta name="generator" content="goodguest report">';

const MAX_DOCUMENT_LENGTH = 4000;
const STYLE = `
body { font: 15px/1.45 system-ui, sans-serif; color: #1b1b1b; background: #fff; max-width: 68em; margin: 2em auto; padding: 0 1em }
h1, h2, h3, h4 { line-height: 1.2; break-after: avoid }
h2 { margin-top: 2em; padding-bottom: .2em; border-bottom: 2px solid }
h3, dd, td, li, pre { overflow-wrap: anywhere }
h3 { margin-top: 2em }
a { color: #14508c }
dl { display: grid; grid-template-columns: minmax(6em, 11em) 1fr; gap: .3em 1em }
dt { font-weight: 600 } dd { margin: 0 }
table { width: 100%; border-collapse: collapse; table-layout: fixed; font-size: .9em; margin: 1em 0 }
th, td { padding: .35em .8em .35em 0; border-bottom: 1px solid #ccc; text-align: left; vertical-align: top }
th { border-color: #1b1b1b } tr { break-inside: avoid }
.sites th:first-child { width: 35% } .pages th:first-child { width: 6.2em }
dd small { white-space: nowrap }
small { color: #555; font-size: .92em } b { color: #a11c1c }
pre { white-space: pre-wrap; font-size: .8em; border-left: 3px solid #ccc; padding-left: 1em }
@page { margin: 16mm; @bottom-right { content: counter(page) " of " counter(pages); font: 8pt sans-serif } }
@media print { body { font-size: 9.5pt; max-width: none; margin: 0; padding: 0 } a { color: inherit; text-decoration: none } }`;

const FILTER_NAMES: Partial<Record<keyof HistoryQuery, string>> = {
  host: 'site',
  outcome: 'result',
  since: 'from',
  until: 'before',
  keyId: 'signing key',
  text: 'containing',
  attribution: 'only where credit is owed',
  probes: "with the proxy's own requests",
};

/** What `markup` has made. Everything else that is put into it is escaped. */
class Markup {
  constructor(readonly text: string) {}
}
type Part = Markup | string | false | undefined | readonly Part[];

function markup(strings: TemplateStringsArray, ...parts: Part[]): Markup {
  return new Markup(String.raw({ raw: strings }, ...parts.map(render)));
}

function render(part: Part): string {
  if (!part) return '';
  if (part instanceof Markup) return part.text;
  return typeof part === 'object' ? part.map(render).join('') : forHtml(forTerminal(String(part)));
}

export function renderHtml({ query, sites, excerpt, limits, folder }: Contents): string {
  const { total } = excerpt;
  const shown = excerpt.sites.map((site) => ({ site, pages: excerpt.pagesOf(site) }));
  const shownPages = shown.reduce((sum, { pages }) => sum + pages.length, 0);
  const omissions = [
    ...limits,
    shown.length < sites &&
      `This page shows the ${shown.length} busiest of ${counted(sites, 'site')}. sites.csv has all.`,
    shownPages < total.requests &&
      `This page lists ${shownPages.toLocaleString('en')} of ${counted(total.requests, 'request')}. pages.csv has all.`,
    'Only terms that a site states for machines were read: robots.txt, RSL licences, TDMRep files, and the headers and head of each page. Terms of service and other prose were not. The pages themselves are not included.',
  ];
  const body = markup`<h1>Web access report</h1>
<p>What software agents asked of websites through the goodguest proxy, and the terms that each site stated at the time. All times are UTC.</p>
${facts({
  Selection: [describeQuery(query)],
  Written: [`${readableTime(new Date().toISOString())} by goodguest ${VERSION}`],
  Sites: [sites.toLocaleString('en')],
  ...(sites > 0 && factsOf(total)),
  Files: [
    markup`<a href="sites.csv">sites.csv</a> has every site, <a href="pages.csv">pages.csv</a> every request, and documents/ each governing document byte for byte, named by its SHA-256.`,
  ],
})}
<p>A <i>refused</i> page was never given to the agent. Where the refusal rests on the page's own terms, the proxy had to request the page to read them. The <i>use</i> is the one that the operator declared.</p>
<h2>What this report leaves out</h2>
<ul>${omissions.map((omission) => omission && markup`<li>${omission}</li>`)}</ul>
<h2>Sites</h2>
${sites === 0 ? markup`<p>No request matches.</p>` : table('sites', ['Site', 'Requests', 'Fetched', 'Refused', 'Credit owed', 'Paid'], excerpt.sites.map(siteRow))}
${shown.map(({ site, pages }, index) => siteSection(site, index, pages, folder))}`;
  return `<!doctype html>
<html lang="en">
<meta charset="utf-8">
${GENERATOR}
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>Web access report</title>
<style>${STYLE}</style>
${body.text}
</html>
`;
}

function describeQuery(query: HistoryQuery): string {
  const filters = Object.entries(query).flatMap(([key, value]) => {
    const name = FILTER_NAMES[key as keyof HistoryQuery] ?? key;
    return value ? (value === true ? name : `${name} ${value}`) : [];
  });
  return filters.length > 0 ? `Requests with ${filters.join(', ')}` : 'Every request in the history';
}

function factsOf(site: Site): Record<string, Part[]> {
  const tallied = (topic: Parameters<typeof talliesOf>[1], none?: string): Part[] => {
    const lines = talliesOf(site, topic).map(
      ([, value, count]) => markup`${value} <small>(${counted(count, 'request')})</small>`,
    );
    return lines.length > 0 || !none ? lines : [none];
  };
  return {
    Period: [`${readableTime(site.first)} to ${readableTime(site.last)}`],
    Results: tallied('result'),
    Agents: tallied('agent'),
    Uses: tallied('use'),
    Licences: tallied('licence', 'None recorded'),
    'Stated by pages': tallied('statement'),
    'Credit owed': tallied('credit', 'None recorded'),
    Paid: countOf(site, 'paid') > 0 ? paymentsOf(site) : ['Nothing'],
    'Reasons for refusal': tallied('refusal'),
  };
}

function siteRow(site: Site, index: number): Part[] {
  const counts = [
    site.requests,
    countOf(site, 'result', FETCHED),
    countOf(site, 'result', REFUSED),
    countOf(site, 'credit'),
  ];
  const link = markup`<a href="#site-${String(index)}">${site.name}</a>`;
  return [link, ...counts.map((count) => count.toLocaleString('en')), lines(paymentsOf(site))];
}

function siteSection(site: Site, index: number, pages: readonly Page[], folder: string): Markup {
  const documents = talliesOf(site, 'document').map(([, description]) => documentOf(description, folder));
  const rest = site.requests - pages.length;
  return markup`<h3 id="site-${String(index)}">${site.name}</h3>
${facts(factsOf(site))}
${documents.length > 0 && markup`<h4>Governing documents</h4>${documents}`}
<h4>Pages</h4>
${pages.length > 0 && table('pages', ['Time', 'Page', 'Result and terms'], pages.map(pageRow))}
${rest > 0 && markup`<p>See pages.csv for ${counted(rest, 'request')} not listed here.</p>`}`;
}

function documentOf(description: string, folder: string): Markup {
  const [file] = DOCUMENT_FILE.exec(description) ?? [];
  if (!file) return markup`<ul><li>${description}</li></ul>`;
  const text = decodeText(readFileSync(join(folder, file)));
  const start = text
    .slice(0, MAX_DOCUMENT_LENGTH)
    .trimEnd()
    .replaceAll('\t', '  ')
    .split(/\r\n?|\n/);
  const isCut = text.length > MAX_DOCUMENT_LENGTH;
  return markup`<ul><li><a href="${file}">${file}</a>${description.slice(file.length)}${isCut && ', which begins:'}<pre>${lines(start)}</pre></li></ul>`;
}

function pageRow({ record, result, agent, uses, licences, credit, paid, reason, rule, notes }: Page): Part[] {
  const small = (text: Part): Part => text && markup`<small>${text}</small>`;
  const outcome = reason
    ? `${result}: ${reason}`
    : result === FETCHED
      ? result
      : `${result} (${record.status})`;
  const terms = [
    result === REFUSED ? markup`<b>${outcome}</b>` : outcome,
    ...licences.map(({ name }) => name),
    credit && 'Credit owed',
    paid && `Paid ${record.paid?.amount} ${paid.currency}`,
    ...[record.detail, rule, ...(record.statements ?? []), ...notes].map(small),
  ];
  return [
    readableTime(record.time),
    lines([record.url, small([agent, ...uses].join(' · '))]),
    lines(terms.filter(Boolean)),
  ];
}

function lines(parts: readonly Part[]): Part {
  return parts.map((part, index) => (index > 0 ? markup`<br>${part}` : part));
}

function facts(rows: Record<string, Part[]>): Markup {
  const filled = Object.entries(rows).filter(([, values]) => values.length > 0);
  return markup`<dl>${filled.map(([name, values]) => markup`<dt>${name}</dt><dd>${lines(values)}</dd>`)}</dl>`;
}

function table(kind: string, headings: readonly string[], rows: readonly Part[][]): Markup {
  const head = headings.map((heading) => markup`<th>${heading}</th>`);
  const body = rows.map((cells) => markup`<tr>${cells.map((cell) => markup`<td>${cell}</td>`)}</tr>\n`);
  return markup`<table class="${kind}"><thead><tr>${head}</tr></thead><tbody>${body}</tbody></table>`;
}
