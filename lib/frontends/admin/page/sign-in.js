/* global history, location */
// The token is kept in `sessionStorage`, which no other port or tab can read.
import { call } from './api.js';
import { find, update } from './elements.js';

const dialog = find('#sign-in');
const form = dialog.querySelector('form');
const tokenIn = (link) => /#token=(\w+)/.exec(link)?.[1];

/** Moves the token of a sign-in link out of the address. */
export function signInByLink() {
  const token = tokenIn(location.hash);
  if (!token) return;
  sessionStorage.setItem('token', token);
  const search = location.search || (sessionStorage.getItem('search') ?? '');
  history.replaceState(null, '', location.pathname + search);
}

export function askToSignIn() {
  // A sign-in link that is opened in this tab leads back to the present search.
  sessionStorage.setItem('search', location.search);
  if (!dialog.open) dialog.showModal();
}

export function stopAsking() {
  sessionStorage.removeItem('search');
  dialog.close();
}

export function onSignIn(listener) {
  form.addEventListener('submit', async (event) => {
    event.preventDefault();
    try {
      const { token } = await call('token', {}, { authorization: authorizationFor(form.password.value) });
      sessionStorage.setItem('token', token);
      form.reset();
      update(find('#sign-in-failure'));
      listener();
    } catch ({ status, message }) {
      update(
        find('#sign-in-failure'),
        status === 401 ? 'That is not the present password or link.' : message,
      );
      form.password.select();
    }
  });
}

function authorizationFor(typed) {
  if (tokenIn(typed)) return `Bearer ${tokenIn(typed)}`;
  return `Basic ${btoa(String.fromCharCode(...new TextEncoder().encode(`:${typed}`)))}`;
}
