export const PRICE = 'USD 0.01';
const DAY_MS = 86_400_000;
/** In cents, which is pages: what each cap starts at, and grows by when it is raised. */
const STEPS = { all: 12, host: 8, trainer: 3 };

/**
 * The caps of one proxy, or of replicas that share them, and what the sites have charged against them.
 * The caps are low, and are raised once they have refused a page, so that purchases race for the last of
 * them throughout the run.
 */
export class Budget {
  #findings;
  #steps = 1;
  #hasRefused = false;
  #firstDay = Math.floor(Date.now() / DAY_MS);
  /** The cents spent, for each cap. */
  #spent = new Map();

  constructor(findings) {
    this.#findings = findings;
  }

  /** The `budget` settings: the general one, and the trainer's own. */
  get settings() {
    const dollars = (cap) => (STEPS[cap] * this.#steps) / 100;
    const common = { currency: 'USD', perPage: 0.01 };
    return {
      general: { ...common, perDay: dollars('all'), perHostPerDay: dollars('host') },
      trainer: { ...common, perDay: dollars('trainer') },
    };
  }

  noteRefusal() {
    this.#hasRefused = true;
  }

  raiseIfReached() {
    if (this.#hasRefused) this.#steps++;
    this.#hasRefused = false;
  }

  /** A site has charged for a page. */
  charge({ agent, host }) {
    const days = Math.floor(Date.now() / DAY_MS) - this.#firstDay + 1;
    const caps = { 'all hosts': STEPS.all, [host]: STEPS.host };
    if (agent === 'trainer') caps['the trainer'] = STEPS.trainer;
    for (const [cap, step] of Object.entries(caps)) {
      const [spent, most] = [(this.#spent.get(cap) ?? 0) + 1, step * this.#steps * days];
      this.#spent.set(cap, spent);
      this.#findings.expect('budget', spent <= most, `${spent} cents went on ${cap}, whose cap is ${most}`);
    }
  }
}
