// The licences that a record names, in a reader's words.
import type { AuditRecord } from '../audit/record.js';
import { LICENCE_LINK } from '../terms/page/stated.js';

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

export function licencesOf({ licences = [], standards = [], statements = [] }: AuditRecord): NamedLicence[] {
  const linked = statements
    .filter((statement) => statement.startsWith(LICENCE_LINK))
    .map((statement) => statement.slice(`${LICENCE_LINK}: `.length))
    .filter((url) => !licences.includes(url) && !standards.includes(url));
  return [
    ...standards.map((url) => nameLicence(url, 'A standard licence that the site names')),
    ...linked.map((url) => nameLicence(url, 'A licence that the page links to')),
    ...licences.map((url) => ({ name: "The site's own licence (RSL)", url })),
  ];
}

/** The name of the licence under which the agent owes the publisher credit, if it does. */
export function creditOwed(record: AuditRecord, licences = licencesOf(record)): string | undefined {
  const { outcome, status, method, attribution } = record;
  const hasContent = outcome === 'allowed' && (status < 300 || status === 304) && method !== 'HEAD';
  const standard = hasContent ? licences.find(({ needsCredit }) => needsCredit) : undefined;
  return standard?.name ?? (attribution && "the site's own licence");
}
