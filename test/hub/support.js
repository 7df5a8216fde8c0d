import { parseSettings } from '#lib/config/load.js';
import { invite, revoke } from '#lib/hub/owner.js';
import { HubRegistry } from '#lib/hub/registry.js';
import { startHub } from '#lib/hub/server.js';
import { connect } from '#lib/identity/enrolment/connect.js';
import { DAY, directoryAt, stoppedClock } from '../identity/support.js';
import { folder } from '../support/files.js';

/** A hub in this process, on a clock that the test moves, with its owner's own handle on the database. */
export async function hubFor(t, identity = {}, options = {}) {
  const clock = stoppedClock();
  const stateDir = folder();
  const [events, warnings] = [[], []];
  const serve = (listen, changes) =>
    startHub(parseSettings({ stateDir, identity: { listen, ...identity, ...changes } }), {
      log: (event) => events.push(event),
      warn: (line) => warnings.push(line),
      now: clock.now,
      ...options,
    });
  let running = await serve('127.0.0.1:0');
  const { url, listenerUrl } = running;
  const registry = new HubRegistry(stateDir);
  const hub = {
    url,
    listenerUrl,
    clock,
    stateDir,
    registry,
    events,
    warnings,
    async stop() {
      await running?.close();
      running = undefined;
    },
    async restart(changes) {
      await hub.stop();
      running = await serve(new URL(listenerUrl).host, changes);
    },
    directory: () => directoryAt(listenerUrl),
    listed: async () => (await hub.directory()).ids,
    invite: (organisation = 'acme', member = 'one') =>
      invite(registry, { organisation, member }, clock.seconds + DAY, false, clock.seconds),
    revoke: (what, note) => revoke(registry, what, clock.seconds, note),
    /** Connects a new edge. */
    async enrol(organisation, member, input) {
      const settings = parseSettings({ stateDir: folder(), ...input });
      const enrolment = await connect(settings, url, hub.invite(organisation, member), clock.now);
      if (enrolment.failure) throw new Error(enrolment.failure);
      return { settings, enrolment, stateDir: settings.stateDir, keyId: enrolment.key.id };
    },
  };
  t.teardown(() => hub.stop());
  return hub;
}
