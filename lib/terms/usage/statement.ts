import { Refusal, type Rule, type Source } from '../../refusal/refusal.js';
import type { Reading } from '../path/readings.js';
import type { Use } from '../uses.js';

/** Something that a site says about uses. Plain data, so it can be stored as JSON. */
export interface Statement {
  /** Who says it, in our own words, to be followed by a verb: "The page's Content-Usage header". */
  readonly speaker: string;
  /** Empty if it only allows, which lifts no other statement. */
  readonly disallows: readonly Use[];
  readonly source: Source;
  readonly rule: Rule;
  /** The reading of the path that it covers, for a statement that has a path. */
  readonly reading?: Reading;
}

export function refuseUse({ speaker, source, rule, reading }: Statement, use: Use): Refusal {
  const detail = `${speaker} rules out ${use}, a use that the operator has declared.`;
  return new Refusal('usage-disallowed', detail, { source, rule, reading });
}
