/* global document, history, location, window */
// The list of requests: a search of the history, to which each refresh adds the latest that match.
import { call, LatestTask } from './api.js';
import { element, find, number, offer, update } from './elements.js';
import { rowOf } from './row.js';

const PAGE_SIZE = 50;
const TYPING_MS = 300;
const ID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/i;

const form = find('#history form');
const list = find('#rows');
const searchFailure = find('#search-failure');
const searching = new LatestTask();
/** What is shown, newest first, as `{ record, row }` by id. */
let shown = new Map();
let status;
let query;
/** Where the search left off. */
let next;
/** Refreshes have added to what the search found, and may have skipped some. */
let hasLatest = false;
let typing;

form.addEventListener('submit', (event) => event.preventDefault());
form.addEventListener('input', ({ target }) => {
  clearTimeout(typing);
  typing = setTimeout(searchAsTyped, target === form.text ? TYPING_MS : 0);
});
find('#newer').addEventListener('click', () => search(() => focusRow(0)));
find('#older').addEventListener('click', showOlder);
searchFailure.querySelector('button').addEventListener('click', () => search(focusSearch));
window.addEventListener('popstate', searchByAddress);
document.addEventListener('click', (event) => {
  const link = event.target.closest('a.search');
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  history.pushState(null, '', link.getAttribute('href'));
  searchByAddress();
});

export function focusSearch() {
  find('#history').scrollIntoView();
  form.text.focus();
  form.text.select();
}

export function showLatest(latest) {
  const isNewSource = status?.keepDays !== latest.keepDays || status.since !== latest.since;
  const isFirst = !status;
  status = latest;
  for (const label of form.querySelectorAll('.needs-history')) label.hidden = status.keepDays === 0;
  offerAgents(form.agent.value);
  if (isFirst) return searchByAddress();
  if (isNewSource) return search();
  if (searching.isRunning) return;

  const records = withLatest([...shown.values()].map(({ record }) => record));
  const hasNewer = records.slice(0, PAGE_SIZE).some(({ id }) => !shown.has(id));
  find('#newer').hidden = !(hasNewer && isInUse());
  if (!hasNewer || isInUse()) return;
  hasLatest = true;
  find('#found').ariaLive = 'off';
  show(records.slice(0, PAGE_SIZE), records.length > PAGE_SIZE || next !== undefined);
}

/** Rows must not move while someone is reading, selecting or aiming at them. */
function isInUse() {
  const selection = document.getSelection();
  const isSelected = !selection.isCollapsed && selection.containsNode(list, true);
  const isAimedAt = window.matchMedia('(hover: hover)').matches && list.querySelector('summary:hover');
  return (
    shown.size > PAGE_SIZE || isSelected || Boolean(isAimedAt || list.querySelector('[open], :focus-visible'))
  );
}

/** The history may name an agent that the settings no longer have. */
function offerAgents(chosen) {
  const names = [...new Set([...status.agents.map(({ name }) => name), chosen])].filter(Boolean);
  form.agent.hidden = names.length === 0;
  offer(form.agent, [['', 'Any agent'], ...names.map((name) => [name, name])]);
}

function searchAsTyped() {
  const filled = [...new FormData(form)].filter(([, value]) => value.trim());
  history.replaceState(null, '', filled.length > 0 ? `?${new URLSearchParams(filled)}` : '.');
  search();
}

function searchByAddress() {
  if (!status) return;
  const parameters = new URLSearchParams(location.search);
  offerAgents(parameters.get('agent'));
  for (const name of ['text', 'agent', 'outcome', 'until']) form[name].value = parameters.get(name) ?? '';
  form.probes.checked = parameters.has('probes');
  search(() => {
    if (parameters.size === 0) return;
    find('#history').scrollIntoView();
    focusRow(0);
  });
}

/** The form's fields as the parameters of `/history`, or else an `id`. */
function queryInForm() {
  const text = form.text.value.trim();
  if (ID.test(text)) return { id: text.toLowerCase() };
  // What a publisher quotes from its own log, where the quotes may have been escaped.
  const [nonce, key] = ['nonce', 'keyid'].map(
    (name) => new RegExp(`\\b${name}=\\\\?"([^"\\\\]+)`).exec(text)?.[1],
  );
  const isKept = status.keepDays > 0;
  return {
    ...(nonce ? { nonce } : key ? { key } : { text }),
    agent: form.agent.value,
    outcome: form.outcome.value,
    until: isKept && form.until.value ? new Date(form.until.value).toISOString() : '',
    probes: isKept && form.probes.checked ? 'true' : '',
  };
}

function search(onShown) {
  if (!status) return;
  query = queryInForm();
  find('#newer').hidden = true;
  load(
    async (signal) => {
      if (query.id) return recordWithId(query.id, signal);
      return status.keepDays > 0 ? call('history', query, { signal }) : { records: [] };
    },
    (found) => {
      const records = withLatest(found);
      hasLatest = records.length > found.length;
      show(records.slice(0, PAGE_SIZE), records.length > PAGE_SIZE || next !== undefined);
      if (query.id) list.querySelector('details')?.setAttribute('open', '');
      onShown?.();
    },
    // The rows of another search must not pass for this one's.
    () => {
      next = undefined;
      show([], false);
      list.replaceChildren();
    },
  );
}

async function recordWithId(id, signal) {
  try {
    const { record, damage } = await call('why', { id }, { signal });
    return { records: [record], damage };
  } catch (error) {
    if (error.status === 404)
      return { records: [], damage: /damaged|cannot be read/.test(error.message) ? [error.message] : [] };
    throw error;
  }
}

function showOlder() {
  const kept = hasLatest ? [] : [...shown.values()].map(({ record }) => record);
  const page = hasLatest ? { count: 2 * PAGE_SIZE } : { before: next };
  const firstNew = shown.size;
  load(
    (signal) => call('history', { ...query, ...page }, { signal }),
    (found) => {
      hasLatest = false;
      show([...kept, ...found], next !== undefined);
      focusRow(Math.min(firstNew, shown.size - 1));
    },
  );
}

function load(task, onRecords, onFailure) {
  list.ariaBusy = true;
  // A screen reader is told the result of a search, but not of each refresh.
  find('#found').ariaLive = 'polite';
  searchFailure.hidden = true;
  update(find('#damage'), '');
  update(find('#found'), 'Searching…');
  searching.run(
    task,
    (page) => {
      list.ariaBusy = false;
      next = page.next;
      onRecords(page.records);
      update(find('#damage'), page.damage?.join(' ') ?? '');
    },
    (error) => {
      list.ariaBusy = false;
      onFailure?.();
      update(find('#found'));
      searchFailure.hidden = false;
      update(searchFailure.firstElementChild, `The history could not be searched. ${error.message}`);
    },
  );
}

/** These records and the latest that match, each once, newest first. */
function withLatest(records) {
  const all = [...status.latest, ...status.latestStopped].filter(matches).concat(records);
  const keyOf = ({ time, id }) => time + id;
  return [...new Map(all.map((record) => [record.id, record])).values()].sort((a, b) =>
    keyOf(a) < keyOf(b) ? 1 : -1,
  );
}

function matches(record) {
  const { id, agent, outcome, nonce, key: keyId, until, text = '' } = query;
  return (
    Object.entries({ id, agent, outcome, nonce, keyId }).every(
      ([name, value]) => !value || record[name] === value,
    ) &&
    (!until || record.time < until) &&
    [record.id, record.url, record.agent, record.code].some((field) =>
      field?.toLowerCase().includes(text.toLowerCase()),
    )
  );
}

/** A row that is already there stays as it is, open or closed. */
function show(records, hasOlder) {
  shown = new Map(
    records.map((record) => [record.id, shown.get(record.id) ?? { record, row: rowOf(record) }]),
  );
  const isFiltered = Object.values(query).some(Boolean);
  const rows = [...shown.values()].map(({ row }) => row);
  if (rows.length === 0)
    rows.push(element('li', { className: 'empty' }, isFiltered ? 'No request matches.' : 'None yet.'));
  const wanted = new Set(rows);
  for (const row of [...list.children]) if (!wanted.has(row)) row.remove();
  rows.forEach(
    (row, index) => list.children[index] !== row && list.insertBefore(row, list.children[index] ?? null),
  );

  const isKept = status.keepDays > 0;
  find('#older').hidden = !(hasOlder && isKept);
  const count = hasOlder ? `The newest ${number(shown.size)}` : `${number(shown.size)} found`;
  update(find('#found'), isKept ? count : `${count}. With no history kept, only the latest are known.`);
}

function focusRow(index) {
  list.children[index]?.querySelector('summary')?.focus();
}
