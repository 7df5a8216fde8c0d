import {
  badge,
  clock,
  code,
  dateAndTime,
  element,
  facts,
  find,
  number,
  plural,
  quiet,
  update,
} from './elements.js';

let heardAt;

/** All but the chart and the list of requests. */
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
  showSites(status.mostRefused);
}

export function showOutage({ message }) {
  showAlerts([[message, heardAt && `This page shows how things stood at ${clock(heardAt)}.`]]);
}

function alertsOf({ health: { notReady, storeAvailable, paymentAlerts, reloadError, droppedRecords } }) {
  return [
    notReady && ['The proxy is not ready.', notReady],
    !storeAvailable && ['The store is failing.', "The proxy's messages on stderr say why."],
    ...paymentAlerts.map((alert) => ['Pages cannot be bought.', alert]),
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
  find('#welcome').hidden = Object.values(totals).some((count) => count > 0);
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

function showProxy({ proxyUrl, identity, keepDays }) {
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
      ['Identity', agentUrl],
      ['Key', code(keyId)],
      ['History', keepDays > 0 ? `kept for ${plural(keepDays, 'day')}` : 'not kept (audit.keepDays is 0)'],
    ]),
  );
}

function showSites(sites) {
  const items = sites.map(({ host, refusals, lastCode }) => {
    const href = `?${new URLSearchParams({ text: `//${host}/`, outcome: 'refused' })}`;
    const link = element(
      'a',
      { href, className: 'search' },
      element('span', { className: 'host' }, host),
      quiet(lastCode),
      element('strong', {}, number(refusals)),
    );
    // The bar is apart from the link, which would lose its focus whenever the bar's length changed.
    const bar = element('span', { className: 'share' });
    bar.style.width = `${Math.round((100 * refusals) / sites[0].refusals)}%`;
    return element('li', {}, bar, link);
  });
  update(
    find('#site-list'),
    items.length > 0 ? items : element('li', { className: 'empty' }, 'No site has been refused.'),
  );
}
