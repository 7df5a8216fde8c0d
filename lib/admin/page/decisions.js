import { badge, clock, code, element, find, number, quiet, ruleOf } from './elements.js';

export function showDecisions(records) {
  const none = element('tr', {}, element('td', { colSpan: 6, className: 'empty' }, 'None yet.'));
  find('#decisions tbody').replaceChildren(...(records.length > 0 ? records.map(decision) : [none]));
}

export function showSites(sites) {
  const items = sites.map(({ host, refusals, lastCode }) => {
    const item = element(
      'li',
      { title: `${host}, last refused with ${lastCode}` },
      element('span', { className: 'host' }, host),
      quiet(lastCode),
      element('strong', {}, number(refusals)),
    );
    item.style.setProperty('--share', `${(100 * refusals) / sites[0].refusals}%`);
    return item;
  });
  const none = element('li', { className: 'empty' }, 'Nothing has been refused.');
  find('#site-list').replaceChildren(...(items.length > 0 ? items : [none]));
}

function decision(record) {
  const { id, time, outcome, status, method, url, agent, ms } = record;
  return element(
    'tr',
    {},
    element('td', { className: 'quiet', title: `Audit record ${id}` }, clock(time)),
    element('td', {}, badge(outcome, `${status} ${outcome}`)),
    // Never a link: a click would take the operator's browser to a page that the site disallows.
    element('td', { className: 'request', title: url }, quiet(`${method} `), url),
    element('td', { className: 'why', title: [record.detail, record.source].join('\n').trim() }, why(record)),
    element('td', {}, agent),
    element('td', { className: 'quiet' }, duration(ms)),
  );
}

function why({ code: refusal, rule, detail, observed, service, keyId, licences, waitedMs }) {
  if (refusal) return [element('strong', {}, `${refusal} `), ...(rule ? ruleOf(rule) : [quiet(detail)])];
  if (detail) return quiet(detail);
  const notes = [
    service ? 'service' : keyId ? 'signed' : 'unsigned',
    licences?.length > 0 && 'under licence',
    waitedMs > 0 && `waited ${duration(waitedMs)}`,
    observed && 'observed:',
  ];
  return [quiet(`${notes.filter(Boolean).join(' · ')} `), code(observed), ...(rule ? ruleOf(rule) : [])];
}

function duration(ms) {
  return ms < 1000 ? `${Math.ceil(ms)} ms` : `${(ms / 1000).toFixed(1)} s`;
}
