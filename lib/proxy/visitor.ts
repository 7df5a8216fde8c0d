import type { Settings } from '../config/schema.js';
import type { Gate } from '../gate/gate.js';
import type { TlsMarks } from '../gate/locate/tls-marks.js';
import type { Bookmarks } from '../gate/pacing/bookmarks.js';
import type { Pacer } from '../gate/pacing/pacer.js';
import type { Outbound } from '../outbound/outbound.js';
import type { Signer } from '../outbound/signer.js';
import type { Reporter } from '../telemetry/reporter.js';
import type { Agents } from './agents.js';
import type { Convoy } from './convoy.js';
import type { Attempt } from './detour.js';

/** All that a request needs, under one reading of the settings. A request keeps the one that it began with. */
export interface Visitor {
  readonly settings: Settings;
  readonly agents: Agents;
  readonly gate: Gate;
  readonly marks: TlsMarks;
  readonly pacer: Pacer;
  readonly outbound: Outbound;
  readonly signer: Signer;
  readonly reporter: Reporter;
  readonly convoy: Convoy;
  readonly detours: Bookmarks<Attempt>;
}
