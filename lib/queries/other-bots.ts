import { Unreadable } from '../documents/kind.js';
import type { Robots } from '../documents/kinds.js';
import type { Target } from '../http/target.js';
import { decodeText } from '../http/text.js';
import type { Runtime } from '../pipeline/runtime.js';
import { Budget } from '../terms/path/budget.js';
import { readingsOf } from '../terms/path/readings.js';
import { matchAccess } from '../terms/robots/match.js';
import { groupsFor, TRAINING_BOTS } from '../terms/robots/other-bots.js';
import type { RobotsTxt } from '../terms/robots/parse.js';

/** A proxy that only fetches pages never needs these groups, so they are parsed on demand, once for each copy. */
const parsed = new WeakMap<Robots, RobotsTxt[]>();

/** The training bots to which the robots.txt at hand refuses a URL by name. */
export async function refusedTrainingBots(
  { documents, settings }: Runtime,
  target: Target,
): Promise<string[]> {
  const robots = await documents.recallRobots(target.origin);
  if (robots instanceof Unreadable || !robots?.value) return [];
  let groups = parsed.get(robots.value);
  if (!groups) {
    const bytes = await documents.storedBytes(robots.evidence);
    groups = bytes ? [...groupsFor(decodeText(bytes), TRAINING_BOTS)] : [];
    parsed.set(robots.value, groups);
  }
  const [readings = [], budget] = [readingsOf(target.path), new Budget(settings.limits.decisionWork)];
  return groups.flatMap((txt) =>
    matchAccess(txt, readings, budget)?.rule.allow === false ? (txt.group ?? []) : [],
  );
}
