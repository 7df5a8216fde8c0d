import { sleep } from '../../test/support/wait.js';
import { checkPrivacy } from './agents.js';
import { FAULTS, ORDINARY } from './faults.js';

const PAUSE_MS = 10;
/** How long requests share a URL. After that the cache meets a new one, of which it remembers nothing. */
const SHARED_MS = 4000;

/** Makes one request, and returns its ending. `isExcused` says whether the proxy is in a mishap, which allows any ending but a hang. */
export async function attempt(proxy, fault, soak, isExcused = () => false) {
  const { findings, sites, random } = soak;
  const { name, site, path, endings, client, isShared } = fault;
  const serial = String(soak.nextSerial());
  const query = isShared ? `period=${Math.floor(Date.now() / SHARED_MS)}` : `n=${serial}`;
  const answer = await client(proxy, `${sites.urls[site]}${path}?${query}`, { random, serial });
  const { id, ending, headers, body } = answer;
  proxy.requests.push({ serial, id, name });
  if (ending === 'budget-exceeded' && answer.agent === 'reader') proxy.budget.noteRefusal();

  if (isShared && headers) checkPrivacy(findings, name, answer);
  if (ending === '200') {
    findings.expect(
      'bodies',
      [fault.body ?? []].flat().some((whole) => whole.equals(body)),
      `"${name}" ended as a whole 200 of ${body.length} bytes`,
    );
  }
  if (isExcused() && ending !== 'hung') return ending;
  const fromCache = /hit|collapsed|304/.exec(headers?.['cache-status']);
  findings.tally(name, fromCache ? `${ending} (${fromCache})` : ending);
  findings.expect(
    'answers',
    endings.includes(ending),
    `"${name}" ended as ${ending}, not ${endings.join(' or ')}. ${body?.subarray(0, 400) ?? ''}`,
  );
  return ending;
}

/** Keeps `clients` clients busy with a random mix. The function that it returns stops them. */
export function startTraffic(proxy, clients, soak, { faults = FAULTS, isExcused } = {}) {
  const { below, pick } = soak.random;
  let isStopped = false;
  const client = async () => {
    for (; !isStopped; await sleep(PAUSE_MS)) {
      const fault = pick(below(2) ? ORDINARY : faults);
      const ask = () => attempt(proxy, fault, soak, isExcused);
      // Two at once may share a fetch, and the one after them may get its copy.
      if (fault.isShared) await Promise.all([ask(), ask()]);
      await ask();
    }
  };
  const running = Promise.all(Array.from({ length: clients }, client));
  return async () => {
    isStopped = true;
    await running;
    proxy.pool.destroy();
  };
}
