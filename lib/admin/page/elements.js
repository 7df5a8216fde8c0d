/* global document */

export const OUTCOMES = ['allowed', 'refused', 'failed'];

export const find = (selector) => document.querySelector(selector);

/** Strings become text nodes, so nothing from a site is ever read as markup. Absent children are left out. */
export function element(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.flat().filter(Boolean));
  return node;
}

export const badge = (tone, text) => element('span', { className: `badge ${tone}` }, text);
export const quiet = (text) => element('span', { className: 'quiet' }, text);
export const code = (text) => text && element('code', {}, text);

/** The terms and descriptions of a `<dl>`, without those that have no value. */
export function facts(entries) {
  return Object.entries(entries)
    .filter(([, value]) => value)
    .flatMap(([name, value]) => [element('dt', {}, name), element('dd', {}, value)]);
}

export function ruleOf({ text, line }) {
  return [code(text), line && quiet(` line ${line}`)];
}

export const number = (value) => value.toLocaleString();
export const clock = (time) => new Date(time).toLocaleTimeString([], { hourCycle: 'h23' });
