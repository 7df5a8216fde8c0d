/* global document */
import { clock, element, find, number, quiet, update } from './elements.js';

const LAG_MS = 10_000;

const list = find('#site-list');

export function showSites({ mostRefused: sites, ranking: { countedAt, error }, keepDays, now }) {
  const isLagging = Date.parse(now) - Date.parse(countedAt) > LAG_MS;
  const scope = keepDays > 0 ? 'in the history' : 'among the latest';
  update(find('#sites .heading p'), isLagging ? `as of ${clock(countedAt)}` : scope);

  const focused = list.contains(document.activeElement) && document.activeElement.title;
  // The ranking waits for a reader whose site has dropped out of it.
  if (focused && !sites.some(({ host }) => host === focused)) return;
  const nothing = error
    ? `The history could not be read: ${error}`
    : countedAt
      ? 'No site has been refused.'
      : 'Counting…';
  const items = sites.map((site) => itemOf(site, sites[0].refusals));
  update(list, items.length > 0 ? items : element('li', { className: 'empty' }, nothing));
  [...list.querySelectorAll('a')].find(({ title }) => title === focused)?.focus({ preventScroll: true });
}

function itemOf({ host, refusals, lastCode }, most) {
  const link = element(
    'a',
    {
      href: `?${new URLSearchParams({ text: `site:${host}`, outcome: 'refused' })}`,
      className: 'search',
      title: host,
    },
    element('span', { className: 'host' }, host),
    quiet(lastCode),
    element('strong', {}, number(refusals)),
  );
  // The bar is apart from the link, which would be replaced whenever the bar's length changed.
  const bar = element('span', { className: 'share' });
  bar.style.width = `${Math.round((100 * refusals) / most)}%`;
  return element('li', {}, bar, link);
}
