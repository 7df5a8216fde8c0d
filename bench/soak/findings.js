/** The promises that the soak holds the proxy to. */
export const PROMISES = {
  terms: 'No disallowed or unsigned request reaches a site',
  bodies: 'No cut or altered body is passed off as whole',
  privacy: 'Nothing private reaches another agent',
  budget: 'No cap is overspent',
  answers: 'Each request ends as it should, and in time',
  audit: 'One audit line a request',
  process: 'The proxy never ends by itself, and exits 0 on SIGTERM',
  recovery: 'It comes back from each mishap and each failure of Redis, with the same key',
  memory: 'Memory is flat',
  sockets: 'Sockets are flat, and all are freed',
};

const KEPT_EXAMPLES = 5;

/** How often each promise was put to the test, and how it broke. */
export class Findings {
  byPromise = new Map(Object.keys(PROMISES).map((name) => [name, { checked: 0, broken: 0, examples: [] }]));
  /** For each fault, how often it led to each ending. */
  endings = new Map();

  expect(promise, holds, otherwise) {
    const finding = this.byPromise.get(promise);
    finding.checked++;
    if (!holds && ++finding.broken <= KEPT_EXAMPLES) finding.examples.push(otherwise);
  }

  tally(fault, ending) {
    if (!this.endings.has(fault)) this.endings.set(fault, {});
    const counts = this.endings.get(fault);
    counts[ending] = (counts[ending] ?? 0) + 1;
  }
}
