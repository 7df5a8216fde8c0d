import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { startProxy } from '#lib/index.js';
import { parseSettings } from '#lib/config/load.js';
import { forgetSite } from '#lib/queries/forget.js';
import { inProcess } from '../cli/in-process.js';
import { ask } from '../support/client.js';
import { loopbackSettings } from '../support/commands.js';
import { folder, save } from '../support/files.js';
import { startPipeline } from '../support/pipeline.js';
import { startSite } from '../support/site.js';
import { CARD, DIRECTORY } from './support.js';

const CRAWLER = { productToken: 'FernCrawler', url: 'https://crawler.site.test' };
const settingsWith = (identity = CRAWLER, others = {}) => ({
  identity: { productToken: 'FernUser', url: 'https://bots.site.test', contact: 'mailto:a@site.test' },
  agents: { reader: { password: 'pw' }, trainer: { password: 'pw', use: ['ai-train'], identity }, ...others },
});
const as = (name) => ({ headers: { 'proxy-authorization': `Basic ${btoa(`${name}:pw`)}` } });
const [reader, trainer] = [as('reader'), as('trainer')];
const isCrawler = ({ headers }) => headers['user-agent'].startsWith('FernCrawler/');

t.test('each name is judged by its own rules, signs with its own key, and waits in one queue', async (t) => {
  const p = await startPipeline(t, settingsWith());
  const site = p.site({
    '/robots.txt':
      'User-agent: FernCrawler\nDisallow: /news\nContent-Usage: /art train-ai=n\nCrawl-delay: 2\n\nUser-agent: *\nCrawl-delay: 2\n',
    '/tagged': { headers: { 'x-robots-tag': 'FernCrawler: noai' }, body: 'a' },
  });
  for (const path of ['/news', '/art', '/tagged']) {
    t.match(
      await p.get(site.url + path, trainer),
      { status: 403, record: { productToken: 'FernCrawler' } },
      path,
    );
    t.match(
      await p.get(site.url + path, reader),
      { status: 200, record: { productToken: 'FernUser' } },
      path,
    );
  }
  t.match(await p.check(`${site.url}/news`, ['ai-input'], 'trainer'), {
    refusal: { code: 'robots-disallow' },
  });

  const answers = await Promise.all(
    [reader, trainer, reader, trainer].map((who, at) => p.get(`${site.url}/${at}`, who)),
  );
  t.equal(new Set(answers.map(({ record }) => record.keyId)).size, 2);
  t.equal(site.last('/1').headers['signature-agent'], `"${CRAWLER.url}"`);
  const times = site.requests.slice(-4).map(({ at }) => at);
  t.ok(
    times.slice(1).every((at, index) => at - times[index] >= 2000),
    String(times),
  );
});

t.test("one name's requests neither shorten another's Crawl-delay nor are refused for it", async (t) => {
  for (const anyone of ['Crawl-delay: 1', 'Disallow:']) {
    await t.test(anyone, async (t) => {
      const p = await startPipeline(t, settingsWith());
      const site = p.site({
        '/robots.txt': `User-agent: FernCrawler\nCrawl-delay: 15\nDisallow:\n\nUser-agent: *\n${anyone}`,
      });
      for (const who of [trainer, reader, trainer]) t.equal((await p.get(`${site.url}/a`, who)).status, 200);
      const together = await Promise.all(
        [trainer, trainer, reader, reader].map((who, at) => p.get(`${site.url}/${at}`, who)),
      );
      t.match(together.slice(2), [{ status: 200 }, { status: 200 }]);
      const times = site.requests
        .filter(isCrawler)
        .slice(1)
        .map(({ at }) => at);
      t.ok(
        times.slice(1).every((at, index) => at - times[index] >= 15_000),
        String(times),
      );
    });
  }
});

t.test('what a site gave one name is not given to another', async (t) => {
  const stateDir = folder();
  const pages = {
    // A 403 for robots.txt means that there are no rules.
    '/robots.txt': (request) => (isCrawler(request) ? 'User-agent: *\nDisallow: /closed' : { status: 403 }),
    '/page': (request) =>
      isCrawler(request) ? { status: 451 } : { headers: { 'cache-control': 'max-age=600' }, body: 'a' },
  };
  for (const round of ['from memory', 'after a restart']) {
    await t.test(round, async (t) => {
      const p = await startPipeline(t, { ...settingsWith(), stateDir });
      const { url, targets } = p.site(pages);
      const together = await Promise.all([reader, trainer].map((who) => p.get(`${url}/page`, who)));
      t.match(together, [{ status: 200 }, { status: 451 }]);
      t.match(await p.get(`${url}/page`, reader), { record: { cache: 'hit' } });
      t.match(await p.get(`${url}/page`, trainer), { status: 451 });
      t.match(await p.get(`${url}/closed`, reader), { status: 200 });
      t.match(await p.get(`${url}/closed`, trainer), { code: 'robots-disallow' });
      t.equal(targets().includes('/robots.txt'), round === 'from memory');
    });
  }
});

t.test('forget reaches every name, and a reload can add one or fail whole', async (t) => {
  const p = await startPipeline(t, settingsWith({}));
  const site = p.site();
  t.match(await p.get(`${site.url}/a`, trainer), { record: { productToken: 'FernUser' } });
  p.reload(settingsWith());
  const broken = { late: { password: 'pw', identity: { productToken: 'Late', keyFile: '/no/such/key' } } };
  t.throws(() => p.reload(settingsWith({}, broken)), /Cannot read the key file/);
  t.match(await p.get(`${site.url}/a`, trainer), { status: 200, record: { productToken: 'FernCrawler' } });

  site.pages['/robots.txt'] = 'User-agent: *\nDisallow: /';
  await p.sleep(1);
  await forgetSite(p.pipeline.runtime(), site.url);
  for (const who of [reader, trainer])
    t.match(await p.get(`${site.url}/a`, who), { code: 'robots-disallow' });
});

t.test('the listener chooses by Host and path, and the status names each identity', async (t) => {
  const proxy = await startProxy(
    loopbackSettings(
      settingsWith(CRAWLER, {
        twin: { password: 'pw', use: ['search'], identity: CRAWLER },
        nested: {
          password: 'pw',
          identity: { productToken: 'Nested', url: 'https://bots.site.test/nested' },
        },
        bare: { password: 'pw', identity: { productToken: 'Bare' } },
        ported: { password: 'pw', identity: { productToken: 'Ported', url: 'https://bots.site.test:8443' } },
        deep: { password: 'pw', identity: { productToken: 'Deep', url: 'https://deep.site.test/a' } },
      }),
    ),
  );
  t.teardown(proxy.close);
  const card = async (host, path = '') =>
    JSON.parse((await ask(proxy.identityUrl, path + CARD, { headers: { host } })).text);
  t.match(await card('Crawler.site.test:443'), {
    client_name: 'FernCrawler',
    contacts: ['mailto:a@site.test'],
    web_bot_auth: { purpose: /^ai-train search$/ },
  });
  t.match(await card('bots.site.test'), { client_name: 'FernUser', web_bot_auth: { purpose: /^ai-input$/ } });
  t.match(await card('other.site.test'), { client_id: `https://bots.site.test${CARD}` });
  t.match(await card('bots.site.test', '/nested'), { client_name: 'Nested' });
  t.match(await card('bots.site.test:8443'), { client_name: 'Ported' });
  t.match(await card('crawler.site.test:8081'), { client_name: 'FernCrawler' }, 'another port');
  t.match(await card('deep.site.test'), { client_name: 'Deep' }, 'the path taken off');
  t.match(await card('other.site.test', '/identities/bare'), { client_name: 'Bare' });

  const headers = { authorization: `Basic ${btoa(`:${proxy.adminPassword}`)}` };
  const { agents } = JSON.parse((await ask(proxy.adminUrl, '/status', { headers })).text);
  const shown = Object.fromEntries(agents.map(({ name, identity }) => [name, identity]));
  t.match(shown, {
    reader: { productToken: 'FernUser', publishedBy: 'listener' },
    twin: { productToken: 'FernCrawler', keyId: shown.trainer.keyId },
    bare: { signsPublicSites: false, published: false },
  });
  t.match(JSON.parse((await ask(proxy.url, '*', { method: 'OPTIONS', ...trainer })).text), {
    productToken: 'FernCrawler',
  });
});

t.test('keys, publish and status take --agent', async (t) => {
  const config = save('goodguest.yaml', { ...settingsWith(), stateDir: folder() });
  const command = (...args) => inProcess([...args, '--config', config]);
  const keysOf = async (...flags) =>
    JSON.parse((await command('keys', 'list', '--json', ...flags)).stdout).keys;
  const site = folder();
  t.match(await command('publish', site, '--agent', 'trainer'), {
    status: 0,
    stdout: /status --agent trainer/,
  });
  const [{ keyId }] = await keysOf('--agent', 'trainer');
  t.equal(JSON.parse(readFileSync(join(site, DIRECTORY))).keys[0].kid, keyId);
  t.match(await command('publish', site), { status: 2, stderr: /holds the identity at https:\/\/crawler/ });
  t.match(
    (await command('status', '--offline', '--agent', 'trainer')).stdout,
    new RegExp(`${keyId}[^]*give commands --agent trainer`),
  );

  t.match((await command('keys', 'rotate', '--agent', 'trainer')).stderr, /publish.*--agent trainer/);
  t.equal((await keysOf('--agent', 'trainer')).length, 2);
  t.strictSame(await keysOf('--agent', 'reader'), await keysOf());
  t.equal((await keysOf()).length, 1);
  t.match(await command('keys', 'list', '--agent', 'nobody'), { status: 2, stderr: /no agent "nobody"/ });
});

t.test('names and URLs must pair off', async (t) => {
  const rejects =
    (...given) =>
    (pattern) =>
      t.throws(() => parseSettings(settingsWith(...given)), pattern);
  rejects({ productToken: 'FernCrawler', url: 'https://bots.site.test/' })(/have the same url/);
  rejects(CRAWLER, { b: { password: 'pw', identity: { productToken: 'ferncrawler' } } })(/need the same url/);
  rejects({ alsoObey: ['@all'] })(/alsoObey takes a list/);
});

t.test("alsoObey adds other bots' refusals and delays, and lifts nothing", async (t) => {
  const p = await startPipeline(t, {
    use: ['ai-train'],
    identity: { alsoObey: ['@AI-Training', 'OtherBot'] },
  });
  const site = p.site({
    '/robots.txt': `User-agent: gptbot\nDisallow: /news\nDisallow: /.well-known\nAllow: /news/free\nAllow: /private\nCrawl-delay: 3

User-agent: OtherBot\nContent-Usage: /art train-ai=n\nContent-Usage: /own train-ai=y

User-agent: GoodGuestBot\nAllow: /news/ours\nDisallow: /private\nContent-Usage: /own train-ai=n

User-agent: *\nDisallow: /`,
    '/.well-known/tdmrep.json': JSON.stringify([{ location: '/mined', 'tdm-reservation': 1 }]),
  });
  const groups = {
    '/news/ours': 'GPTBot',
    '/private': 'GoodGuestBot',
    '/art': 'OtherBot',
    '/own': 'GoodGuestBot',
  };
  for (const [path, group] of Object.entries(groups))
    t.match(await p.get(site.url + path), { status: 403, problem: { rule: { group } } }, path);
  t.match(await p.get(`${site.url}/mined`), { status: 403 }, "the site's documents are still read");
  t.match(await p.check(`${site.url}/news/free`), { allowed: true, crawlDelaySeconds: 3 });
});

t.test('without it, check and terms say which training bots are refused', async (t) => {
  const site = await startSite(t, {
    '/robots.txt': 'User-agent: GPTBot\nUser-agent: CCBot\nDisallow: /news',
  });
  const flags = ['--state-dir', folder(), '--allow-private', '127.0.0.1'];
  for (const name of ['check', 'terms'])
    t.match(await inProcess([name, `${site.url}/news`, ...flags]), {
      status: 0,
      stdout: /training bots: GPTBot, CCBot\. .*alsoObey/,
    });
  t.notMatch((await inProcess(['check', `${site.url}/other`, ...flags])).stdout, 'GPTBot');
});
