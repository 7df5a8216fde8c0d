/* global document, location, window */
// The list of requests: an unbroken stretch of the records that match. It follows the newest until the reader pages.
import { call, download, LatestTask } from './api.js';
import { element, find, number, update } from './elements.js';
import { rowOf } from './row.js';
import { currentPlace, currentSearch, fillForm, offerFilters, onSearch, setPlace } from './search.js';

const PAGE_SIZE = 50;
const MAX_PAGE_SIZE = 200;
const AIMING_MS = 2000;

const list = find('#rows');
const [loading, following] = [new LatestTask(), new LatestTask()];
const cursorOf = ({ time, id }) => `${time},${id}`;
/** The notes on damaged files, by file. */
const damage = new Map();
let isKept;
let query;
/** What is shown, newest first, as `{ record, row }` by id. */
let shown = new Map();
let hasOlder = false;
/** The first page as of the last refresh, which the list may lag behind: `{ records, hasOlder, asOf }`. */
let newest;
let isLoaded = false;
let isPaged = false;
let pointerMovedAt = -Infinity;

onSearch({ typed: search, linked: searchByAddress });
find('#newer').addEventListener('click', showNewer);
find('#older').addEventListener('click', showOlder);
find('#newest').addEventListener('click', () => {
  setPlace(undefined);
  find('#history h2').focus();
  search();
});
find('#search-failure button').addEventListener('click', () => {
  find('#history h2').focus();
  search();
});
find('#report').addEventListener('click', downloadReport);
list.addEventListener('pointermove', () => (pointerMovedAt = Date.now()));
list.addEventListener('click', ({ target }) => {
  const summary = target.closest('li > details > summary');
  if (!summary) return;
  const opens = !summary.parentElement.open;
  const { record } = shown.get(summary.closest('li').dataset.id);
  setPlace((opens || isPaged) && cursorOf(record), opens);
});

/** Call it whenever the proxy has answered. */
export function refreshHistory({ keepDays, agents }) {
  const wasKept = isKept;
  isKept = keepDays > 0;
  for (const part of document.querySelectorAll('.needs-history')) part.hidden = !isKept;
  offerFilters(agents.map(({ name }) => ({ agent: name })));
  if (wasKept === undefined) return searchByAddress();
  if (loading.isRunning || following.isRunning) return;
  if (isLoaded && wasKept === isKept) follow();
  else search();
}

function searchByAddress() {
  fillForm();
  if (location.search) find('#history').scrollIntoView();
  search();
}

function search() {
  if (isKept === undefined) return;
  const { at, isOpen } = currentPlace();
  query = currentSearch();
  find('#report').search = new URLSearchParams(query);
  [newest, isLoaded, isPaged] = [undefined, false, Boolean(at)];
  damage.clear();
  // A cursor leaves its own record out. With a character more, it lies just past that record.
  load(
    (signal) => fetchPage({ before: at ? `${at}~` : '' }, signal),
    ({ records, next, asOf }) => {
      isLoaded = true;
      if (!at) newest = { records, hasOlder: Boolean(next), asOf };
      show(records, Boolean(next));
      const [first] = records;
      const isSought = first && query.text?.toLowerCase().includes(first.id);
      if (isSought || (isOpen && first && cursorOf(first) === at)) list.querySelector('details').open = true;
      if (at) follow();
    },
  );
}

/** Asks only for what was recorded since the last time, which spares reading the whole history again. */
function follow() {
  following.run(
    (signal) => fetchPage({ recordedSince: newest?.asOf ?? '' }, signal),
    ({ records, next, asOf }) => {
      const byId = new Map([...records, ...(newest?.records ?? [])].map((record) => [record.id, record]));
      const all = [...byId.values()].sort((a, b) => (cursorOf(a) < cursorOf(b) ? 1 : -1));
      const isCut = Boolean(next || newest?.hasOlder) || all.length > PAGE_SIZE;
      newest = { records: all.slice(0, PAGE_SIZE), hasOlder: isCut, asOf };
      // A screen reader is told the result of a search, but not of each refresh.
      find('#found').ariaLive = 'off';
      if (isPaged || isInUse()) showPosition();
      else show(newest.records, newest.hasOlder);
    },
    showFailure,
  );
}

/** Rows must not move while someone is reading, selecting or aiming at them. */
function isInUse() {
  const selection = document.getSelection();
  return (
    (!selection.isCollapsed && selection.containsNode(list, true)) ||
    Date.now() - pointerMovedAt < AIMING_MS ||
    list.querySelector('[open], :focus-visible') !== null
  );
}

function showOlder() {
  const records = shownRecords();
  isPaged = true;
  load(
    (signal) => fetchPage({ before: cursorOf(records.at(-1)) }, signal),
    (page) => {
      show([...records, ...page.records], Boolean(page.next));
      const reached = page.records[0] ?? records.at(-1);
      setPlace(cursorOf(reached));
      shown.get(reached.id).row.querySelector('summary').focus();
    },
  );
}

/** Reads upwards from the last row, since a slow request is recorded late and belongs among the rows shown. */
function showNewer() {
  const last = shownRecords().at(-1);
  if (!last) return find('#newest').click();
  isPaged = true;
  load(
    async (signal) => {
      const records = [last];
      for (let after = cursorOf(last); after && records.length < shown.size + MAX_PAGE_SIZE;) {
        const page = await fetchPage({ after, count: MAX_PAGE_SIZE }, signal);
        records.unshift(...page.records);
        after = page.next;
      }
      return records;
    },
    (records) => {
      const topOf = (row) => row.getBoundingClientRect().top;
      const inView =
        [...list.children].find((row) => topOf(row) > topOf(find('#position'))) ?? list.lastChild;
      const top = topOf(inView);
      show(records, hasOlder);
      window.scrollBy(0, topOf(inView) - top);
      inView.querySelector('summary').focus({ preventScroll: true });
    },
  );
}

async function fetchPage(paging, signal) {
  const page = await call(isKept ? 'history' : 'latest', { ...query, ...paging }, { signal });
  for (const note of page.damage) damage.set(note.split(': ')[0], note);
  update(find('#damage'), [...damage.values()].join(' '));
  find('#search-failure').hidden = true;
  return page;
}

function load(task, onResult) {
  following.cancel();
  list.ariaBusy = true;
  find('#found').ariaLive = 'polite';
  if (find('#search-failure').hidden) update(find('#found'), 'Searching…');
  loading.run(
    task,
    (result) => {
      list.ariaBusy = false;
      onResult(result);
    },
    (error) => {
      list.ariaBusy = false;
      // The rows of another search must not pass for this one's.
      if (!isLoaded) {
        show([], false);
        list.replaceChildren();
      }
      showFailure(error);
    },
  );
}

function showFailure({ message }) {
  update(find('#found'));
  find('#search-failure').hidden = false;
  update(find('#search-failure span'), `The history could not be searched. ${message}`);
}

function shownRecords() {
  return [...shown.values()].map(({ record }) => record);
}

/** A row that is already there stays as it is, open or closed. */
function show(records, isCut) {
  hasOlder = isCut;
  shown = new Map(
    records.map((record) => [record.id, shown.get(record.id) ?? { record, row: rowOf(record) }]),
  );
  const rows = [...shown.values()].map(({ row }) => row);
  const isFiltered = isPaged || Object.keys(query).length > 0;
  if (rows.length === 0)
    rows.push(element('li', { className: 'empty' }, isFiltered ? 'No request matches.' : 'None yet.'));
  const wanted = new Set(rows);
  for (const row of [...list.children]) if (!wanted.has(row)) row.remove();
  rows.forEach(
    (row, index) => list.children[index] !== row && list.insertBefore(row, list.children[index] ?? null),
  );
  offerFilters(records);
  showPosition();
}

function showPosition() {
  const last = shownRecords().at(-1);
  const isMissing = (record) => !shown.has(record.id) && (!last || cursorOf(record) > cursorOf(last));
  const hasNewer = newest?.records.some(isMissing);
  find('#newer').hidden = !hasNewer;
  find('#newest').hidden = !isPaged;
  find('#older').hidden = !hasOlder;
  const size = number(shown.size);
  const count = hasNewer !== false ? `${size} shown` : hasOlder ? `The newest ${size}` : `${size} found`;
  update(find('#found'), isKept ? count : `${count}. With no history kept, only the latest are known.`);
}

async function downloadReport(event) {
  event.preventDefault();
  const [link, note] = [event.currentTarget, find('#report-note')];
  if (link.ariaBusy === 'true') return;
  link.ariaBusy = true;
  update(note, 'Writing the report…');
  try {
    await download('report', query);
    update(note);
  } catch ({ message }) {
    update(note, `The report could not be made. ${message}`);
  }
  link.ariaBusy = false;
}
