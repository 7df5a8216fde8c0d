import { call } from './api.js';
import { badge, clock, code, element, facts, failure, quiet, ruleOf, update } from './elements.js';

/** One request in the list. It opens to what `goodguest why` says. */
export function rowOf(record) {
  const { id, time, method, url, agent, label, probe, ms } = record;
  const cell = (className, ...children) => element('span', { className }, children);
  const summary = element(
    'summary',
    {},
    element('time', { className: 'quiet', dateTime: time }, dayUnlessToday(time), clock(time)),
    cell('outcome', outcomeOf(record)),
    // Never a link: a click would take the operator's browser to a page that the site disallows.
    cell('request', quiet(`${method} `), url),
    cell('why', record.damaged && [badge('failed', 'damaged'), ' '], why(record)),
    cell('agent', probe ? quiet('the proxy') : cell('', agent), cell('label', label)),
    cell('took quiet', duration(ms)),
  );
  const body = element('div', { className: 'explanation' });
  const details = element('details', {}, summary, body);
  let loading;
  let isLoaded = false;
  details.addEventListener('toggle', async () => {
    loading?.abort();
    if (!details.open || isLoaded) return;
    const { signal } = (loading = new AbortController());
    update(body, element('p', {}, quiet('Looking it up…')));
    try {
      body.replaceChildren(...explanationOf(await call('why', { id, time }, { signal })));
      isLoaded = true;
    } catch (error) {
      // With no history, the proxy forgets a request sooner than this page does.
      const gone = element('p', {}, record.detail, ' ', quiet('The proxy keeps no more about this request.'));
      if (!signal.aborted) update(body, error.status === 404 ? gone : failure(error));
    }
  });
  const row = element('li', {}, details);
  row.dataset.id = id;
  return row;
}

function dayUnlessToday(time) {
  const date = new Date(time);
  if (date.toDateString() === new Date().toDateString()) return undefined;
  return element(
    'span',
    { className: 'day' },
    `${date.toLocaleDateString([], { day: 'numeric', month: 'short' })} `,
  );
}

/** An error of the site's own was allowed too, but it must not look like a page that arrived. */
function outcomeOf({ outcome, status }) {
  return outcome === 'allowed' && status >= 400
    ? badge('site-error', `${status} from site`)
    : badge(outcome, `${status} ${outcome}`);
}

function why(record) {
  const { code: refusal, rule, detail, observed, service, keyId, cache, paid, waitedMs } = record;
  if (refusal) return [element('strong', {}, `${refusal} `), rule ? ruleOf(rule) : quiet(detail)];
  if (detail) return quiet(detail);
  const notes = [
    record.probe,
    cache ? 'from the cache' : service ? 'service' : keyId ? 'signed' : 'unsigned',
    record.revalidated && 'revalidated',
    record.licences?.length > 0 && 'under licence',
    record.attribution && 'credit owed',
    record.account && `account ${record.account}`,
    paid && `paid ${paid.amount} ${paid.currency}`,
    waitedMs > 0 && `waited ${duration(waitedMs)}`,
    observed && 'would be refused as',
  ];
  return [quiet(`${notes.filter(Boolean).join(' · ')} `), code(observed)];
}

function explanationOf({ record, explanation }) {
  const { id, rule, source, terms = [] } = record;
  const decidedBy = source ?? terms.find(({ kind }) => kind === 'robots')?.url;
  return [
    element('dl', { className: 'facts' }, facts(explanation)),
    ...terms
      .filter(({ text }) => text !== undefined)
      .map((each) => documentOf(each, each.url === decidedBy && rule?.line)),
    element(
      'p',
      { className: 'actions' },
      element(
        'a',
        { href: `?${new URLSearchParams({ text: id })}`, className: 'search' },
        'Link to this request',
      ),
      element('span', {}, quiet('To export it: '), code(`goodguest why ${id} --export DIR`)),
    ),
  ];
}

/** A document as it stood, with the line that decided marked. */
function documentOf({ url, text }, lineNumber) {
  const lines = text.split(/\r\n?|\n/).map((line) => `${line}\n`);
  const mark = lineNumber && element('mark', {}, lines[lineNumber - 1]);
  const parts = mark
    ? [lines.slice(0, lineNumber - 1).join(''), mark, lines.slice(lineNumber).join('')]
    : text;
  const pre = element('pre', { tabIndex: 0 }, parts);
  const details = element(
    'details',
    { className: 'document' },
    element('summary', {}, `${url}, as it stood`),
    pre,
  );
  if (mark) details.addEventListener('toggle', () => (pre.scrollTop = mark.offsetTop - pre.clientHeight / 2));
  return details;
}

function duration(ms) {
  return ms < 1000 ? `${Math.ceil(ms)} ms` : `${(ms / 1000).toFixed(1)} s`;
}
