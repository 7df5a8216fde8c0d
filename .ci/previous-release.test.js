// Runs this build beside the real previous release, on one Redis and on one state folder.
// Run from the built project's root: node .ci/previous-release.test.js. PREVIOUS_RELEASE may name a folder in
// which that release is built; otherwise it is built from the git history, with this checkout's packages.
import { execFileSync } from 'node:child_process';
import { symlinkSync } from 'node:fs';
import { join, resolve } from 'node:path';
import t from 'tap';
import { serve } from '../test/support/commands.js';
import { folder } from '../test/support/files.js';
import { startRedis } from '../test/support/redis.js';
import { startSite } from '../test/support/site.js';
import { gapsAt, redirect } from '../test/support/terms.js';
import { eventually, sleep } from '../test/support/wait.js';

const COMMIT = 'c612bdd';

function build() {
  const home = folder();
  const archive = execFileSync('git', ['archive', COMMIT], { maxBuffer: 1 << 28 });
  execFileSync('tar', ['-x', '-C', home], { input: archive });
  symlinkSync(resolve('node_modules'), join(home, 'node_modules'));
  execFileSync(resolve('node_modules/.bin/tsc'), ['--noCheck'], { cwd: home });
  execFileSync(process.execPath, ['esbuild.config.js'], { cwd: home });
  return home;
}

const bin = join(process.env.PREVIOUS_RELEASE ?? build(), 'dist/bin/goodguest.js');
t.setTimeout(300_000);

for (const [name, share] of [
  ['one state folder', async () => ({ stateDir: folder() })],
  ['one Redis', async (t) => ({ store: (await startRedis(t)).url })],
]) {
  t.test(name, { timeout: 120_000 }, async (t) => {
    const settings = { ...(await share(t)), pacing: { maxWaitSeconds: 60 } };
    const [previous, present] = [await serve(t, settings, { bin }), await serve(t, settings)];
    const pacedSite = (seconds) => startSite(t, { '/robots.txt': `User-agent: *\nCrawl-delay: ${seconds}` });

    await t.test('a burst keeps its gaps', async (t) => {
      const site = await pacedSite(0.5);
      const answers = await Promise.all(
        Array.from({ length: 10 }, (_, index) =>
          (index % 2 ? previous : present).get(`${site.url}/${index}`),
        ),
      );
      t.same(new Set(answers.map(({ status }) => status)), new Set([200]));
      t.same(
        gapsAt(site).filter((gap) => gap < 400),
        [],
      );
    });

    await t.test('a place is kept through a wait that is longer than the lease', async (t) => {
      const waits = [
        [previous, present],
        [present, previous],
      ].map(async ([first, second]) => {
        const site = await pacedSite(5);
        await second.get(`${site.url}/0`);
        const early = first.get(`${site.url}/1`);
        await sleep(3700);
        await Promise.all([early, second.get(`${site.url}/2`)]);
        t.same(site.targets(), ['/robots.txt', '/0', '/1', '/2']);
        t.same(
          gapsAt(site).filter((gap) => gap < 4800),
          [],
        );
      });
      await Promise.all(waits);
    });

    for (const [title, writer, reader] of [
      ['the previous release writes', previous, present],
      ['the previous release reads', present, previous],
    ]) {
      await t.test(`a pause and a TLS-only mark reach a warm replica when ${title}`, async (t) => {
        const site = await startSite(t, { '/busy': { status: 429, headers: { 'retry-after': '300' } } });
        const secure = await startSite(t, {}, { tls: true });
        const plain = await startSite(t, { '/go': redirect(`${secure.url}/b`) });
        await reader.get(`${site.url}/a`);
        await reader.get(`${secure.url.replace('https', 'http')}/a`);
        await writer.get(`${site.url}/busy`);
        const { location } = (await writer.get(`${plain.url}/go`)).headers;
        await sleep(150);
        t.equal((await reader.get(`${site.url}/b`)).code, 'back-off');
        t.equal((await reader.get(location)).headers['goodguest-url'], `${secure.url}/b`);
      });
    }

    await t.test('the previous release lets the places of a dead replica lapse', async (t) => {
      const site = await pacedSite(1);
      await present.get(`${site.url}/0`);
      for (let count = 0; count < 40; count++) present.get(`${site.url}/lost/${count}`).catch(() => {});
      await eventually(() => site.requests.length > 2);
      await present.stop();
      t.equal((await previous.get(`${site.url}/last`)).status, 200);
      t.same(
        gapsAt(site).filter((gap) => gap < 900 || gap > 15_000),
        [],
      );
    });
  });
}
