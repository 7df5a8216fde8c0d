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
  /** Pages that went past a cap only because Redis had lost what another replica spent. */
  boughtOnLostData = 0;
  #findings;
  #steps = 1;
  #hasRefused = false;
  #firstDay = Math.floor(Date.now() / DAY_MS);
  /** For each cap, by replica: the cents spent, and the serial of the latest purchase. */
  #spent = new Map();
  #lostAt = 0;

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

  /** Redis lost its data before any request after `serial` began. From then on, a replica counts once it buys again. */
  noteLoss(serial) {
    this.#lostAt = serial;
  }

  /** A site has charged for the request numbered `serial`. */
  charge({ replica, agent, host, serial }) {
    const days = Math.floor(Date.now() / DAY_MS) - this.#firstDay + 1;
    const caps = { 'all hosts': STEPS.all, [host]: STEPS.host };
    if (agent === 'trainer') caps['the trainer'] = STEPS.trainer;
    let isPastACap = false;
    for (const [cap, step] of Object.entries(caps)) {
      const most = step * this.#steps * days;
      const { all, counted } = this.#add(cap, replica, serial);
      this.#findings.expect(
        'budget',
        counted <= most,
        `${counted} cents went on ${cap}, whose cap is ${most}`,
      );
      isPastACap ||= all > most && counted <= most;
    }
    if (isPastACap) this.boughtOnLostData++;
  }

  #add(cap, replica, serial) {
    const byReplica = this.#spent.get(cap) ?? this.#spent.set(cap, {}).get(cap);
    const own = (byReplica[replica] ??= { cents: 0, latest: 0 });
    own.cents++;
    own.latest = Math.max(own.latest, serial);
    // A request that was under way during the loss may have been counted on either side of it.
    const isCounted = (each) => each === own || Math.min(each.latest, serial) > this.#lostAt;
    const sum = (replicas) => replicas.reduce((total, { cents }) => total + cents, 0);
    return { all: sum(Object.values(byReplica)), counted: sum(Object.values(byReplica).filter(isCounted)) };
  }
}
