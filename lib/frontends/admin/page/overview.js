import { badge, clock, code, dateAndTime, element, facts, find, plural, quiet, update } from './elements.js';

let heardAt;
let hasWorked = false;

/** The header, the alerts, the first steps and the proxy's identities. */
export function showOverview(status) {
  const { version, productToken, use, rulesMode, since } = status;
  heardAt = Date.now();
  const about = [
    `${productToken}/${version}`,
    `for ${use.join(', ')}`,
    rulesMode === 'observe' && "operator's rules only observed",
    `up since ${dateAndTime(since)}`,
  ];
  update(find('#about'), about.filter(Boolean).join(' · '));
  showAlerts(alertsOf(status));
  showFirstSteps(status);
  showProxy(status);
}

export function showOutage({ message }) {
  showAlerts([[message, heardAt && `This page shows how things stood at ${clock(heardAt)}.`]]);
}

function alertsOf({ health: { notReady, storeAvailable, paymentAlerts, reloadError, droppedRecords } }) {
  return [
    notReady && ['The proxy is not ready.', notReady],
    !storeAvailable && ['The store is failing.', "The proxy's messages on stderr say why."],
    ...paymentAlerts.map((alert) => ['Payments need attention.', alert]),
    reloadError && ['The last reload failed, so the old settings are in force.', reloadError],
    droppedRecords > 0 && [
      `The history has lost ${plural(droppedRecords, 'record')}.`,
      'Its disk was full or too slow.',
    ],
  ].filter(Boolean);
}

function showAlerts(alerts) {
  update(
    find('#alerts'),
    alerts.map(([what, detail]) =>
      element('p', { className: 'failed' }, element('strong', {}, what), ' ', detail),
    ),
  );
}

function showFirstSteps({ totals, proxyUrl, agents: [agent] }) {
  find('#welcome').hidden = hasWorked ||= totals.allowed > 0;
  const step = (text, command) => element('div', {}, element('p', {}, text), element('pre', {}, command));
  const withLogin = agent ? proxyUrl.replace('//', `//${agent.name}:PASSWORD@`) : proxyUrl;
  update(
    find('#steps'),
    step(
      'Send a request through the proxy, and it will appear below.',
      `curl -x ${withLogin} http://example.com/`,
    ),
    step('Then start your own agent behind it.', `goodguest run --proxy ${withLogin} -- python agent.py`),
  );
}

function showProxy({ proxyUrl, identity, agents, keepDays }) {
  const { keyId, standing, reason, agentUrl, signsPublicSites, refusesPublicSites, summary } = identity;
  const tone =
    standing === 'revoked' || refusesPublicSites ? 'failed' : signsPublicSites ? 'allowed' : 'refused';
  update(find('#standing'), badge(tone, standing));
  update(find('#summary'), summary);
  update(
    find('#key'),
    facts([
      ['Reason', reason],
      ['Address', proxyUrl],
      ['Identity', [agentUrl, ' ', publicationOf(identity)]],
      ['Key', code(keyId)],
      ['History', keepDays > 0 ? `kept for ${plural(keepDays, 'day')}` : 'not kept (audit.keepDays is 0)'],
    ]),
  );
  update(
    find('#agents'),
    agents.map((agent) => agentOf(agent, keyId)),
  );
}

function agentOf({ name, use, identity }, generalKeyId) {
  const { productToken, agentUrl, keyId, summary } = identity;
  return element(
    'li',
    {},
    element('p', {}, element('strong', {}, name), quiet(` as ${productToken}, for ${use.join(', ')}`)),
    keyId !== generalKeyId &&
      element('p', { title: `${summary} Its key is ${keyId}.` }, agentUrl, ' ', publicationOf(identity)),
  );
}

/** The proxy does not fetch its own key directory; `goodguest status` does. */
function publicationOf({ published, publishedBy }) {
  if (published !== undefined)
    return published ? badge('allowed', 'published') : badge('refused', 'not published');
  return [
    badge('', publishedBy === 'listener' ? 'served by the proxy' : 'not confirmed'),
    element('span', { className: 'hint quiet' }, 'To confirm it, run ', code('goodguest status')),
  ];
}
