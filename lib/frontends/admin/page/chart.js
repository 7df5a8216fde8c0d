import { clock, element, find, number, OUTCOMES, plural, quiet, update } from './elements.js';

const sum = (values) => values.reduce((total, value) => total + value, 0);

export function showTraffic(status) {
  const { totals, cacheHits, cacheRevalidations, cacheSavedBytes, spending, timeline } = status;
  const { start, stepSeconds, columns } = timeline;
  const shown = OUTCOMES.map((outcome) => [outcome, sum(columns.map((column) => column[outcome]))]);
  update(
    find('#totals'),
    shown.map(([outcome, count]) =>
      total(outcome, number(count), `${number(totals[outcome])} since start`, outcome),
    ),
    total('cache hits', number(cacheHits), 'since start'),
    spending.map(({ currency, today = 'unknown', perDay }) =>
      total('spent today', today, perDay ? `of ${perDay} ${currency}` : currency),
    ),
  );
  update(
    find('#saved'),
    cacheSavedBytes > 0 &&
      `The cache has spared sites ${size(cacheSavedBytes)}, by ${plural(cacheHits, 'hit')} and ${plural(cacheRevalidations, 'revalidation')}.`,
  );

  const top = roundedUp(Math.max(...columns.map((column) => sum(Object.values(column)))));
  const timeOf = (index) => clock(Date.parse(start) + index * stepSeconds * 1000);
  const spans = (labels) => labels.map((label) => element('span', {}, label));
  const chart = find('#chart');
  chart.ariaLabel = `Requests since ${timeOf(0)}: ${inWords(shown)}`;
  update(
    chart,
    element('div', { className: 'scale' }, spans([top, top / 2, 0].map(number))),
    element(
      'div',
      { className: 'columns' },
      columns.map((counts, index) => bar(counts, top, timeOf(index))),
    ),
    element('div', { className: 'times' }, spans([timeOf(0), `one bar is ${stepSeconds} s`, 'now'])),
  );
}

function total(name, figure, note, className = '') {
  return element(
    'div',
    { className },
    element('dt', {}, name),
    element('dd', {}, element('strong', {}, figure), quiet(note)),
  );
}

function bar(counts, top, time) {
  const parts = OUTCOMES.filter((outcome) => counts[outcome] > 0).map((outcome) => {
    const part = element('div', { className: outcome });
    part.style.height = `${(100 * counts[outcome]) / top}%`;
    return part;
  });
  return element('div', { title: `${time}: ${inWords(Object.entries(counts))}` }, parts);
}

function size(bytes) {
  const power = Math.min(Math.floor(Math.log10(bytes || 1) / 3), 4);
  return `${number(Number((bytes / 1000 ** power).toPrecision(3)))} ${['B', 'kB', 'MB', 'GB', 'TB'][power]}`;
}

function inWords(counts) {
  return counts.map(([outcome, count]) => `${number(count)} ${outcome}`).join(', ');
}

/** A round number that is no less than `most`, and whose half is whole. */
function roundedUp(most) {
  const step = Math.max(10 ** Math.floor(Math.log10(most)), 2);
  return Math.max(Math.ceil(most / step), 1) * step;
}
