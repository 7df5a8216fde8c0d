import { call, LatestTask } from './api.js';
import {
  badge,
  code,
  dateAndTime,
  element,
  facts,
  failure,
  find,
  offer,
  quiet,
  ruleOf,
  update,
} from './elements.js';

const PAGE_CAVEAT =
  "The page's own terms, in its headers and its HTML, are not known until it is fetched, and may still refuse it.";

const form = find('#check form');
const afresh = find('#afresh');
const checking = new LatestTask();
let status;

form.addEventListener('submit', (event) => {
  event.preventDefault();
  check();
});
afresh.querySelector('button').addEventListener('click', () => check({ forgetsSite: true }));
// A verdict must never stand beside a question that it does not answer.
form.addEventListener('input', ({ target }) => {
  const wasAsked = find('#verdict').hasChildNodes();
  offerChoices(status);
  if (wasAsked && target !== form.url) return check();
  checking.cancel();
  update(find('#verdict'));
  afresh.hidden = true;
});

export function offerChoices(latest) {
  if (!(status = latest)) return;
  const { agents, knownUses } = status;
  // With agents in the settings, every request comes from one of them.
  form.agent.hidden = agents.length === 0;
  offer(
    form.agent,
    agents.map(({ name }) => [name, `as ${name}`]),
  );
  const { use } = agents.find(({ name }) => name === form.agent.value) ?? status;
  offer(form.use, [['', `as set (${use.join(', ')})`], ...knownUses.map((each) => [each, `for ${each}`])]);
}

function check({ forgetsSite } = {}) {
  const question = { url: form.url.value.trim(), agent: form.agent.value, use: form.use.value };
  const show = (...nodes) => update(find('#verdict'), nodes);
  if (!question.url) return show(element('p', {}, 'Type a URL to check.'));
  show(element('p', {}, quiet("Reading the site's terms…")));
  checking.run(
    async (signal) => {
      if (forgetsSite) await call('forget', { site: question.url }, { method: 'POST', signal });
      return call('check', question, { signal });
    },
    (answer) => {
      show(verdict(answer));
      afresh.hidden = !answer.url || answer.service === true;
    },
    (error) => show(failure(error)),
  );
}

function verdict({ url, allowed, refusal, crawlDelaySeconds, licences = [], reports = [], ...grounds }) {
  const { rule, source, requestUrl, service, account, price, pausedSeconds } = refusal ?? grounds;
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
      facts([
        ['Why', refusal?.detail ?? (!rule && reason)],
        ['Not yet known', allowed && !service && PAGE_CAVEAT],
        ['Fetched as', requestUrl !== url && requestUrl],
        ['Rule', rule && ruleOf(rule)],
        ['Source', source && sourceOf(source)],
        ['Code', code(refusal?.code)],
        ['Remedy', refusal?.remedy],
        ['Crawl-delay', crawlDelaySeconds && `${crawlDelaySeconds} s`],
        [
          'Licence',
          lines(licences.map((each) => [each.url, each.attribution && quiet(' requires attribution')])),
        ],
        ['Paused', pausedSeconds && `for another ${pausedSeconds} s, as the site asked`],
        ['Account', account],
        ['Price', price?.amount && `${price.amount} ${price.currency} (${price.scheme})`],
        ['Reports to', lines(reports)],
      ]),
    ),
  ];
}

function sourceOf({ url, fetchedAt, stale }) {
  return [
    url,
    fetchedAt && quiet(` as read on ${dateAndTime(fetchedAt)}`),
    stale && quiet(' (an older copy: the site is unreachable)'),
  ];
}
