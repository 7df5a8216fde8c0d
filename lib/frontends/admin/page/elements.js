/* global document, Option */

export const OUTCOMES = ['allowed', 'refused', 'failed'];

export const find = (selector) => document.querySelector(selector);

/** Strings become text nodes, so nothing from a site is ever read as markup. Absent children are left out. */
export function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.flat(Infinity).filter(Boolean));
  return node;
}

/** Replaces only the children that differ, so that the rest keep their selected text and their focus. */
export function update(parent, ...children) {
  patch(parent, element('div', {}, children));
}

function patch(parent, wanted) {
  const [present, next] = [[...parent.childNodes], [...wanted.childNodes]];
  next.forEach((node, index) => {
    const old = present[index];
    if (!old) parent.append(node);
    else if (old.cloneNode().isEqualNode(node.cloneNode())) patch(old, node);
    else old.replaceWith(node);
  });
  for (const old of present.slice(next.length)) old.remove();
}

/** Gives a `<select>` these `[value, text]` options, and keeps its choice if that is still among them. */
export function offer(select, options) {
  const { value } = select;
  update(
    select,
    options.map(([value, text]) => new Option(text, value)),
  );
  if (select.value !== value && options.some(([each]) => each === value)) select.value = value;
}

export const badge = (tone, text) => element('span', { className: `badge ${tone}` }, text);
export const quiet = (text) => element('span', { className: 'quiet' }, text);
export const code = (text) => text && element('code', {}, text);
export const failure = ({ message }) => element('p', {}, badge('failed', 'no answer'), ' ', message);

/** The terms and descriptions of a `<dl>`, without those that have no value. */
export function facts(entries) {
  return entries
    .filter(([, value]) => value)
    .flatMap(([name, value]) => [element('dt', {}, name), element('dd', {}, value)]);
}

export function ruleOf({ text, line }) {
  return [code(text), line && quiet(` line\u00a0${line}`)];
}

export const number = (value) => value.toLocaleString();
export const plural = (count, noun) => `${number(count)} ${noun}${count === 1 ? '' : 's'}`;
export const clock = (time) => new Date(time).toLocaleTimeString([], { hourCycle: 'h23' });
export const dateAndTime = (time) =>
  new Date(time).toLocaleString([], { dateStyle: 'medium', timeStyle: 'short', hourCycle: 'h23' });
