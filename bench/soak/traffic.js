import { sleep } from '../../test/support/wait.js';
import { FAULTS, ORDINARY } from './faults.js';

const PAUSE_MS = 10;

/** Makes one request. `isExcused` says whether the proxy is in a mishap, which allows any ending but a hang. */
export async function attempt(proxy, fault, soak, isExcused = () => false) {
  const { findings, sites, random } = soak;
  const { name, site, path, endings, client } = fault;
  const serial = String(soak.nextSerial());
  const { id, ending, body } = await client(proxy, `${sites.urls[site]}${path}?n=${serial}`, random);
  proxy.requests.push({ serial, id, name });

  if (ending === '200') {
    findings.expect(
      'bodies',
      fault.body?.equals(body),
      `"${name}" ended as a whole 200 of ${body.length} bytes`,
    );
  }
  if (isExcused() && ending !== 'hung') return;
  findings.tally(name, ending);
  findings.expect(
    'answers',
    endings.includes(ending),
    `"${name}" ended as ${ending}, not ${endings.join(' or ')}`,
  );
}

/** Keeps `clients` clients busy with a random mix. The function that it returns stops them. */
export function startTraffic(proxy, clients, soak, { faults = FAULTS, isExcused } = {}) {
  const { below, pick } = soak.random;
  let isStopped = false;
  const client = async () => {
    for (; !isStopped; await sleep(PAUSE_MS))
      await attempt(proxy, pick(below(2) ? ORDINARY : faults), soak, isExcused);
  };
  const running = Promise.all(Array.from({ length: clients }, client));
  return async () => {
    isStopped = true;
    await running;
    proxy.agent.destroy();
  };
}
