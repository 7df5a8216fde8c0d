/* global document, window */
import { call, LatestTask } from './api.js';
import { showTraffic } from './chart.js';
import { offerChoices } from './check.js';
import { badge, find, update } from './elements.js';
import { refreshHistory } from './history.js';
import { showOutage, showOverview } from './overview.js';
import { focusSearch } from './search.js';
import { askToSignIn, onSignIn, signInByLink, stopAsking } from './sign-in.js';
import { showSites } from './sites.js';

const REFRESH_MS = 2000;
const PATIENCE_MS = 10_000;

const polling = new LatestTask();
let isPaused = false;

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
onSignIn(refresh);

start();
setInterval(poll, REFRESH_MS);

function start() {
  signInByLink();
  refresh();
}

function poll() {
  if (!isPaused && !document.hidden && !polling.isRunning) refresh();
}

function refresh() {
  const minutes = find('[name=minutes]:checked').value;
  polling.run(
    (signal) =>
      call('status', { minutes }, { signal: AbortSignal.any([signal, AbortSignal.timeout(PATIENCE_MS)]) }),
    (status) => {
      stopAsking();
      if (isPaused) showLink('', 'paused');
      else showLink(...(status.health.notReady ? ['failed', 'not ready'] : ['allowed', 'live']));
      showOverview(status);
      showTraffic(status);
      offerChoices(status);
      showSites(status);
      refreshHistory(status);
    },
    (error) => {
      if (error.status === 401) {
        showLink('', 'signed out');
        return askToSignIn();
      }
      showLink('failed', 'proxy unreachable');
      showOutage(error);
    },
  );
}

/** The list has a copy, since the top of the page is out of sight from there. */
function showLink(tone, text) {
  update(find('#link'), badge(tone, text));
  update(find('#list-link'), tone !== 'allowed' && badge(tone, text));
}
