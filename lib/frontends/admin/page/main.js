/* global document */
import { call, LatestTask } from './api.js';
import { showTraffic } from './chart.js';
import { offerChoices } from './check.js';
import { badge, find, update } from './elements.js';
import { focusSearch, showLatest } from './history.js';
import { showOutage, showOverview } from './overview.js';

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

refresh();
setInterval(poll, REFRESH_MS);

function poll() {
  if (!isPaused && !document.hidden && !polling.isRunning) refresh();
}

function refresh() {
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
      if (!isPaused) showLink('failed', error.status === 401 ? 'password needed' : 'proxy unreachable');
      showOutage(error);
    },
  );
}

function showLink(tone, text) {
  update(find('#link'), badge(tone, text));
}
