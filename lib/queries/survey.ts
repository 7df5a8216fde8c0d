import type { Agent } from '../routing/operator-rules.js';
import type { Lookup } from '../documents/cache.js';
import { paceOf } from '../documents/documents.js';
import { Unreadable } from '../documents/kind.js';
import { LICENCE, TDMREP, tdmRepAt } from '../documents/kinds.js';
import { keepMsOf } from '../policy/rule.js';
import { type Origin, type Target, targetAt } from '../http/target.js';
import { type Evidence, Refusal } from '../refusal/refusal.js';
import { type Note, Notes } from '../terms/notes.js';
import { type Use, USES } from '../terms/uses.js';
import { checkUrl, destinationOf, type Verdict } from './check.js';
import { Context } from '../pipeline/context.js';
import type { Runtime } from '../pipeline/runtime.js';

/** What a site states about one URL, short of what comes with the page itself. */
export interface Survey {
  readonly url: string;
  readonly uses: Readonly<Record<Use, Verdict>>;
  /** Each file that the site answered for, whether or not a verdict needed it. */
  readonly terms: readonly Evidence[];
  readonly notes: readonly Note[];
}

/** Decides a URL for each use alone, and reads the site's files for slips. It never requests the page. */
export async function survey(runtime: Runtime, asked: Target, agent: Agent): Promise<Survey> {
  // One context, so that `pacing.maxWaitSeconds` bounds all the waiting together.
  const context = new Context(runtime, 'GET');
  const destination = await destinationOf(runtime, asked, agent, context);
  const isConsulted = !(destination instanceof Refusal) && !destination.isService;
  const files = isConsulted ? await filesOf(runtime, destination.target.origin, context) : [];

  const terms: Evidence[] = [];
  const notes: Note[] = [];
  for (const [url, lookup] of files) {
    if (!(lookup instanceof Refusal) && lookup.evidence) terms.push(lookup.evidence);
    const found = new Notes((lookup instanceof Refusal ? undefined : lookup.evidence?.url) ?? url);
    await runtime.documents.annotate(lookup, found.add);
    notes.push(...found.list());
  }

  const uses: Partial<Record<Use, Verdict>> = {};
  for (const use of USES) uses[use] = await checkUrl(runtime, asked.href, { ...agent, uses: [use] }, context);
  return { url: asked.href, uses: uses as Survey['uses'], terms, notes };
}

/** robots.txt, the licences that it names and the TDMRep file, by URL. */
async function filesOf(
  { documents }: Runtime,
  origin: Origin,
  { wait }: Context,
): Promise<Map<string, Lookup<unknown>>> {
  const robots = await documents.robots(origin, wait);
  const files = new Map<string, Lookup<unknown>>([[targetAt(origin, '/robots.txt').href, robots]]);
  if (robots instanceof Refusal || robots instanceof Unreadable) return files;
  const named = robots.value?.licences ?? [];
  const licences = named instanceof Unreadable ? [] : named;
  const options = { wait, keepMs: keepMsOf(paceOf(robots), licences.length) };
  const tdmRep = tdmRepAt(origin);
  // Licences bear on every use, so they get the first turns.
  for (const url of licences)
    files.set(url.href, await documents.probe(LICENCE, url, { ...options, namedBy: origin, needsTls: true }));
  return files.set(tdmRep.href, await documents.probe(TDMREP, tdmRep, { ...options, isLocated: true }));
}
