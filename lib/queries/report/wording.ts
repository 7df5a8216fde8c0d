// The report is read by lawyers and publishers, so it says in their words what records say in codes.
import type { Use } from '../../terms/uses.js';

export const USE_NAMES: Record<Use, string> = {
  'ai-input': 'Input to AI answers',
  'ai-train': 'AI training',
  'ai-index': 'Indexing for AI',
  search: 'Search indexing',
};

export interface NamedLicence {
  readonly name: string;
  readonly url: string;
  readonly needsCredit?: boolean;
}

const CREATIVE_COMMONS =
  /^https?:\/\/(?:www\.)?creativecommons\.org\/(?:licenses|publicdomain)\/(by(?:-nc)?(?:-nd|-sa)?|by-nd-nc|zero|mark)\/(\d\.\d)(?:\/([a-z]{2}|igo))?(?:[/?#]|$)/i;
const ELEMENTS: Record<string, string> = {
  BY: 'Attribution',
  NC: 'NonCommercial',
  ND: 'NoDerivatives',
  SA: 'ShareAlike',
};

/** `otherwise` is the name of a licence that is not one of Creative Commons. */
export function nameLicence(url: string, otherwise: string): NamedLicence {
  const [, code, version, port] = CREATIVE_COMMONS.exec(url)?.map((part) => part?.toUpperCase()) ?? [];
  if (!code) return { name: otherwise, url };
  if (code === 'ZERO') return { name: `Creative Commons public domain dedication (CC0 ${version})`, url };
  if (code === 'MARK') return { name: `Creative Commons Public Domain Mark ${version}`, url };
  const elements = code.split('-').map((element) => ELEMENTS[element]);
  const edition = port ? `${version} ${port}` : version;
  return { name: `Creative Commons ${elements.join('-')} (CC ${code} ${edition})`, url, needsCredit: true };
}

/** As in `1,200 requests`. */
export function counted(count: number, noun: string): string {
  return `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;
}

/** An RFC 3339 time in UTC, as in `2026-12-24 09:30:00`. */
export function readableTime(time: string): string {
  return time.slice(0, 19).replace('T', ' ');
}
