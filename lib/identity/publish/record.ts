import { join } from 'node:path';
import * as z from 'zod';
import type { Settings } from '../../config/schema.js';
import { DAY_SECONDS, formatSeconds } from '../../signature/lifetimes.js';
import { StateFile } from '../../store/state-file.js';

const schema = z.object({
  url: z.string(),
  /** The keys that the directory lists. */
  keyIds: z.array(z.string()).readonly(),
  /** Absent for a host that sends no proofs. */
  proofsExpire: z.int().optional(),
  /** When the directory was last fetched. Absent if the rest is only what `publish` wrote. */
  fetchedAt: z.int().optional(),
});

/** What is known of a directory that was published as files. Times are in seconds. */
export type PublicationRecord = z.output<typeof schema>;

export const PUBLISH_AGAIN = 'run "goodguest publish" again, deploy the files, and run "goodguest status"';

const LAPSE_WARNING_SECONDS = 30 * DAY_SECONDS;

export function publicationFile(stateDir: string): StateFile<PublicationRecord> {
  return new StateFile(join(stateDir, 'published.json'), schema, `delete it, ${PUBLISH_AGAIN}`);
}

/** `undefined` unless files were published for the `identity.url` that is now set. */
export function readPublication({ stateDir, identity }: Settings): PublicationRecord | undefined {
  const record = identity.url === undefined ? undefined : publicationFile(stateDir).read();
  return record?.url === identity.url ? record : undefined;
}

/** For callers that must go on with a damaged record, of which a proxy warns. */
export function tryReadPublication(settings: Settings): PublicationRecord | undefined {
  try {
    return readPublication(settings);
  } catch {
    return undefined;
  }
}

export function lapseWarning(url: string, expires: number | undefined, now: number): string | undefined {
  if (expires === undefined || expires - now > LAPSE_WARNING_SECONDS) return undefined;
  const day = formatSeconds(expires).slice(0, 10);
  return `The proofs at ${url} ${expires > now ? 'lapse' : 'lapsed'} on ${day}, and sites reject the key from then on`;
}
