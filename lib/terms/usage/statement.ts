import { Refusal, type Rule, type Source } from '../../refusal/refusal.js';
import type { Reading } from '../path/readings.js';
import type { Use } from '../uses.js';

/** Something that a site says about uses. */
export interface Statement {
  /** The subject of a refusal's sentence, in our own words: "The page's Content-Usage header". */
  readonly subject: string;
  /** Empty if it only allows, which lifts no other statement. */
  readonly disallows: readonly Use[];
  /** The page may not be kept in a shared cache. */
  readonly forbidsCaching?: true;
  readonly source: Source;
  readonly rule: Rule;
  /** The reading of the path that it covers, for a statement that has a path. */
  readonly reading?: Reading;
}

export function refuseUse({ subject, source, rule, reading }: Statement, use: Use): Refusal {
  const detail = `${subject} rules out ${use}, a use that the operator has declared.`;
  return new Refusal('usage-disallowed', detail, { source, rule, reading });
}
