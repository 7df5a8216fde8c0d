import { parseDictionary, parseItem } from 'structured-headers';
import type { HeaderList } from '../../http/headers.js';
import { parseUrl, type Target, targetAt } from '../../http/target.js';
import { clip } from '../../refusal/refusal.js';
import { DIRECTORY_PATH } from '../base.js';
import { VerifyFailure } from './failure.js';
import { parseField } from './message.js';
import type { Signature } from './signatures.js';

/** An origin stands for its well-known directory; any other URL is a directory itself. */
export function directoryAt(url: string): Target | undefined {
  const target = parseUrl(url);
  return target?.path === '/' ? targetAt(target.origin, DIRECTORY_PATH) : target;
}

/** One name for an agent, whichever way its requests spell it. */
export function agentName(directory: Target): string {
  return directory.path === DIRECTORY_PATH ? directory.origin.href : directory.href;
}

/** The directory that a signature vouches for: the part of `Signature-Agent` that it covers, in either form. */
export function coveredAgent({ label, covered }: Signature, fields: HeaderList): Target | VerifyFailure {
  const header = fields.get('signature-agent');
  if (!header) return agentFailure('The request has no Signature-Agent, so it names no key directory.');
  const keys = covered
    .filter(([name]) => name === 'signature-agent')
    .map(([, parameters]): unknown => parameters.get('key'));
  if (keys.length === 0) return agentFailure('The signature does not cover "signature-agent".');

  const url = header.startsWith('"') ? stringForm(header) : dictionaryForm(header, label, keys);
  if (url instanceof VerifyFailure) return url;
  if (typeof url !== 'string') return agentFailure('The URL in Signature-Agent must be in double quotes.');
  return (
    directoryAt(url) ?? agentFailure(`Signature-Agent names ${JSON.stringify(clip(url))}, not an https URL.`)
  );
}

function stringForm(header: string): unknown {
  const item = parseField(parseItem, header);
  return item instanceof Error ? malformed(item) : item[0];
}

/** `keys` has the `key` parameter of each covered `signature-agent`; `undefined` covers every member. */
function dictionaryForm(header: string, label: string, keys: readonly unknown[]): unknown {
  const members = parseField(parseDictionary, header);
  if (members instanceof Error) return malformed(members);
  const signed = [...members.keys()].filter((key) => keys.includes(key) || keys.includes(undefined));
  // A signature may also cover another signer's member. Google's key is not its label, though.
  const own = signed.length === 1 ? signed[0] : signed.find((key) => key === label);
  if (own !== undefined) return members.get(own)?.[0];
  return agentFailure(
    `The signature covers ${signed.length} members of Signature-Agent, and none is ${clip(label)}.`,
  );
}

function malformed({ message }: Error): VerifyFailure {
  return agentFailure(`Signature-Agent is neither "URL" nor label="URL": ${message}.`);
}

function agentFailure(detail: string): VerifyFailure {
  return new VerifyFailure('components', detail);
}
