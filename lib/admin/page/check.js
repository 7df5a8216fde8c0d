/* global Option */
import { badge, code, element, facts, find, quiet, ruleOf } from './elements.js';

const form = find('#check form');
let latest;

form.addEventListener('submit', async (event) => {
  event.preventDefault();
  find('#verdict').replaceChildren(element('p', {}, quiet("Reading the site's terms…")));
  const mine = (latest = ask(form.url.value.trim(), form.use.value).then(verdict).catch(failure));
  const nodes = await mine;
  if (mine === latest) find('#verdict').replaceChildren(...nodes);
});

export function offerUses(uses) {
  if (form.use.length === 1) form.use.append(...uses.map((use) => new Option(`for ${use}`, use)));
}

async function ask(url, use) {
  const response = await fetch(`check?${new URLSearchParams({ url, use })}`, {
    headers: { 'goodguest-check': '1' },
  });
  const body = await response.json();
  if (!response.ok) throw new Error(body.detail);
  return body;
}

function verdict({ url, allowed, refusal, crawlDelaySeconds, licences = [], reports = [], ...grounds }) {
  const { rule, source, requestUrl, service } = refusal ?? grounds;
  const reason = service
    ? "It is one of the operator's services, so no site's terms apply."
    : 'No rule stands against it.';
  const outcome = allowed ? 'allowed' : 'refused';
  const lines = (items) => items.length > 0 && items.map((item) => element('div', {}, item));
  return [
    element('p', {}, badge(outcome, outcome), ' ', element('strong', {}, refusal?.title), ' ', quiet(url)),
    element(
      'dl',
      { className: 'facts' },
      facts({
        Why: refusal?.detail ?? (!rule && reason),
        'Fetched as': requestUrl !== url && requestUrl,
        Rule: rule && ruleOf(rule),
        Source: source && [source.url, source.stale && quiet(' (an older copy: the site is unreachable)')],
        Code: code(refusal?.code),
        Remedy: refusal?.remedy,
        'Crawl-delay': crawlDelaySeconds && `${crawlDelaySeconds} s`,
        Licence: lines(
          licences.map((each) => [each.url, each.attribution && quiet(' requires attribution')]),
        ),
        'Reports to': lines(reports),
      }),
    ),
  ];
}

function failure(error) {
  return [element('p', {}, badge('failed', 'no answer'), ' ', error.message)];
}
