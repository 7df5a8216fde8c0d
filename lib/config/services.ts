import type * as Tldts from 'tldts';
import { type Origin, parseOrigin } from '../http/target.js';
import { matchesHost, parseHostPattern } from './hosts.js';
import { lazyPackage } from './package.js';

/** Hosts that are APIs for their account holders, not sites that publish terms for crawlers. */
export const SERVICE_LISTS: Readonly<Record<string, readonly string[]>> = {
  '@models': [
    'api.anthropic.com',
    'api.openai.com',
    '*.openai.azure.com',
    'generativelanguage.googleapis.com',
    'api.mistral.ai',
    'api.cohere.com',
    'api.groq.com',
    'api.together.xyz',
    'api.deepseek.com',
    'api.x.ai',
    'openrouter.ai',
    'bedrock.REGION.amazonaws.com',
    'bedrock-runtime.REGION.amazonaws.com',
    'bedrock-runtime-fips.REGION.amazonaws.com',
    'bedrock-agent-runtime.REGION.amazonaws.com',
    'bedrock-mantle.REGION.api.aws',
    'aiplatform.googleapis.com',
    'REGION-aiplatform.googleapis.com',
    'aiplatform.us.rep.googleapis.com',
    'aiplatform.eu.rep.googleapis.com',
  ],
  '@packages': [
    'registry.npmjs.org',
    'registry.yarnpkg.com',
    'pypi.org',
    'files.pythonhosted.org',
    'index.crates.io',
    'static.crates.io',
    'proxy.golang.org',
    'sum.golang.org',
    'repo.maven.apache.org',
    'index.rubygems.org',
  ],
};

/**
 * A cloud region in a host name, such as `us-east-1` or `europe-west4`. A wildcard in its place would cover other
 * people's sites: bedrock-runtime.s3.amazonaws.com is a bucket.
 */
const REGION = /(?<=^|\.)[a-z]+(?:-[a-z]+)+-?\d+(?=\.|-aiplatform\.)/;

const PLAIN = 'http://';
const loadTldts = lazyPackage<typeof Tldts>('tldts');

/** An entry of `services` in its one spelling: a host, `*.host`, the name of a list, or `http://host[:port]`. */
export function parseService(text: string): string | undefined {
  const lower = text.toLowerCase();
  if (Object.hasOwn(SERVICE_LISTS, lower)) return lower;
  if (lower.startsWith(PLAIN)) return parseOrigin(false, lower.slice(PLAIN.length).replace(/\/$/, ''))?.href;
  const pattern = parseHostPattern(text);
  if (!pattern?.startsWith('*.')) return pattern;
  // Nobody has an account with all of .com, and such an entry would switch every site's terms off.
  const { isIcann, domain } = loadTldts().parse(pattern.slice(2));
  return isIcann && !domain ? undefined : pattern;
}

export function isService(services: readonly string[], origin: Origin): boolean {
  return services.some((entry) => covers(entry, origin));
}

/** Whether an entry lets this service be asked in plain HTTP, should its address be private. */
export function mayBePlain(services: readonly string[], origin: Origin): boolean {
  return !origin.secure && services.some((entry) => entry.startsWith(PLAIN) && covers(entry, origin));
}

/** The name of the list that holds a host, if one does. */
export function serviceListOf(origin: Origin): string | undefined {
  return Object.keys(SERVICE_LISTS).find((name) => covers(name, origin));
}

function covers(entry: string, { hostname, authority }: Origin): boolean {
  if (entry.startsWith('@')) {
    const name = hostname.replace(REGION, 'REGION');
    return SERVICE_LISTS[entry]?.some((host) => matchesHost(host, name)) ?? false;
  }
  if (!entry.startsWith(PLAIN)) return matchesHost(entry, hostname);
  const named = entry.slice(PLAIN.length);
  return named === authority || named === authority.replace(/:\d+$/, '');
}
