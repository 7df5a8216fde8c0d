/* global document, window */
import { call, LatestTask, signIn } from './api.js';
import { showTraffic } from './chart.js';
import { offerChoices } from './check.js';
import { badge, find, update } from './elements.js';
import { focusSearch, showLatest } from './history.js';
import { showOutage, showOverview } from './overview.js';

const REFRESH_MS = 2000;
const PATIENCE_MS = 10_000;

const polling = new LatestTask();
let isPaused = false;
/** Each further poll would have the browser ask for the password again. */
let isSignedOut = false;

find('#range').addEventListener('change', refresh);
find('#find').addEventListener('click', focusSearch);
find('#pause').addEventListener('click', ({ target }) => {
  isPaused = !isPaused;
  target.textContent = isPaused ? 'Resume' : 'Pause';
  if (!isPaused) return refresh();
  polling.cancel();
  showLink('', 'paused');
});
document.addEventListener('keydown', (event) => {
  if (event.key !== '/' || event.ctrlKey || event.metaKey || event.target.matches('form *')) return;
  event.preventDefault();
  focusSearch();
});
document.addEventListener('visibilitychange', poll);
window.addEventListener('hashchange', start);

start();
setInterval(poll, REFRESH_MS);

function start() {
  signIn();
  refresh();
}

function poll() {
  if (!isPaused && !isSignedOut && !document.hidden && !polling.isRunning) refresh();
}

function refresh() {
  isSignedOut = false;
  const minutes = find('[name=minutes]:checked').value;
  polling.run(
    (signal) =>
      call('status', { minutes }, { signal: AbortSignal.any([signal, AbortSignal.timeout(PATIENCE_MS)]) }),
    (status) => {
      if (!isPaused) showLink(...(status.health.notReady ? ['failed', 'not ready'] : ['allowed', 'live']));
      showOverview(status);
      showTraffic(status);
      offerChoices(status);
      showLatest(status);
    },
    (error) => {
      isSignedOut = error.status === 401;
      if (!isPaused) showLink('failed', isSignedOut ? 'password needed' : 'proxy unreachable');
      showOutage(error);
    },
  );
}

function showLink(tone, text) {
  update(find('#link'), badge(tone, text));
}
