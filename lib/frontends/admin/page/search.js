/* global document, history, location, window */
// The search form. The page's address holds the search and the reader's place in it, so a link shows the same rows.
import { find, offer } from './elements.js';

const FIELDS = ['text', 'agent', 'label', 'outcome', 'until', 'probes'];
const TYPING_MS = 300;

const form = find('#history form');
const choices = { agent: new Set(), label: new Set() };
let typing;

/** The parameters for `/history`. */
export function currentSearch() {
  const parameters = new URLSearchParams(location.search);
  const until = new Date(parameters.get('until') || NaN).toJSON();
  if (until) parameters.set('until', until);
  return Object.fromEntries([...parameters].filter(([name, value]) => FIELDS.includes(name) && value));
}

/** `at` is the cursor of the row that the reader has reached. */
export function currentPlace() {
  const parameters = new URLSearchParams(location.search);
  return { at: parameters.get('at'), isOpen: parameters.has('open') };
}

export function setPlace(at, isOpen) {
  setAddress({ ...currentSearch(), at, open: at && isOpen && 'true' });
}

export function onSearch({ typed, linked }) {
  form.addEventListener('submit', (event) => event.preventDefault());
  form.addEventListener('input', ({ target }) => {
    clearTimeout(typing);
    typing = setTimeout(
      () => {
        // The field shows whole minutes, whereas a link may be more exact.
        const until = target === form.until ? untilAsTyped() : currentSearch().until;
        setAddress({ ...Object.fromEntries(new FormData(form)), until });
        typed();
      },
      target === form.text ? TYPING_MS : 0,
    );
  });
  window.addEventListener('popstate', linked);
  document.addEventListener('click', (event) => {
    const link = event.target.closest('a.search');
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    history.pushState(null, '', link.getAttribute('href'));
    find('#history h2').focus();
    linked();
  });
}

export function fillForm() {
  clearTimeout(typing);
  const search = currentSearch();
  offerFilters([search]);
  for (const name of ['text', 'agent', 'label', 'outcome']) form[name].value = search[name] ?? '';
  form.probes.checked = 'probes' in search;
  const until = new Date(search.until);
  form.until.value = new Date(until - until.getTimezoneOffset() * 60_000).toJSON()?.slice(0, 16) ?? '';
}

/** Adds the agents and labels of these records to the menus. */
export function offerFilters(records) {
  for (const [name, known] of Object.entries(choices)) {
    for (const record of records) if (record[name]) known.add(record[name]);
    form[name].hidden = known.size === 0;
    offer(form[name], [['', `Any ${name}`], ...[...known].sort().map((each) => [each, each])]);
  }
}

export function focusSearch() {
  find('#history').scrollIntoView();
  form.text.focus();
  form.text.select();
}

/** The field is in the reader's time zone, and the address in UTC. */
function untilAsTyped() {
  return form.until.validity.valid ? new Date(form.until.value).toJSON() : undefined;
}

function setAddress(parameters) {
  const search = new URLSearchParams(Object.entries(parameters).filter(([, value]) => value));
  history.replaceState(null, '', search.size > 0 ? `?${search}` : location.pathname);
}
