/* global document */
import { showTraffic } from './chart.js';
import { offerUses } from './check.js';
import { showDecisions, showSites } from './decisions.js';
import { badge, code, facts, find } from './elements.js';

const REFRESH_MS = 2000;
const PATIENCE_MS = 10_000;

const chosen = (name) => find(`[name=${name}]:checked`).value;
let isPaused = false;
let shown;

find('#range').addEventListener('change', refresh);
find('#filter').addEventListener('change', () => shown && showDecisions(shown[chosen('list')]));
find('#pause').addEventListener('click', ({ target }) => {
  isPaused = !isPaused;
  target.textContent = isPaused ? 'Resume' : 'Pause';
  if (isPaused) showLink('', 'paused');
  else refresh();
});

await refresh();
setInterval(() => {
  // Redrawing would drop text that is selected for copying.
  if (!isPaused && !document.hidden && document.getSelection().type !== 'Range') refresh();
}, REFRESH_MS);

async function refresh() {
  const minutes = chosen('minutes');
  const status = await fetch(`status?minutes=${minutes}`, { signal: AbortSignal.timeout(PATIENCE_MS) })
    .then((response) => response.ok && response.json())
    .catch(() => false);
  if (!isPaused) showLink(...(status ? ['allowed', 'live'] : ['failed', 'proxy unreachable']));
  if (status && minutes === chosen('minutes')) show((shown = status));
}

function show(status) {
  const { version, productToken, use, rulesMode, since } = status;
  find('#about').textContent = [
    `${productToken}/${version}`,
    `for ${use.join(', ')}`,
    ...(rulesMode === 'observe' ? ["operator's rules only observed"] : []),
    `up since ${new Date(since).toLocaleString([], { dateStyle: 'medium', timeStyle: 'short', hourCycle: 'h23' })}`,
  ].join(' · ');
  offerUses(status.knownUses);
  showIdentity(status.identity);
  showTraffic(status);
  showSites(status.mostRefused);
  showDecisions(status[chosen('list')]);
}

function showIdentity({ keyId, standing, reason, agentUrl, signsPublicSites, refusesPublicSites, summary }) {
  const tone =
    standing === 'revoked' || refusesPublicSites ? 'failed' : signsPublicSites ? 'allowed' : 'refused';
  find('#standing').replaceChildren(badge(tone, standing));
  find('#summary').textContent = summary;
  find('#key').replaceChildren(
    ...facts({
      Reason: reason,
      Thumbprint: code(keyId),
      'Published at': agentUrl,
    }),
  );
}

/** Only a change is drawn, since a screen reader announces each one. */
function showLink(tone, text) {
  if (find('#link').textContent !== text) find('#link').replaceChildren(badge(tone, text));
}
