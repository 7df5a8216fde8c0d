import { type InnerList, type Item, parseDictionary, parseItem } from 'structured-headers';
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

export function withoutQuery({ origin, path }: Target): Target {
  return targetAt(origin, path.replace(/\?.*/s, ''));
}

/** One name for an agent, whichever way its requests spell it. A query is no part of it (draft -01 §5.5). */
export function agentName(directory: Target): string {
  const { origin, path, href } = withoutQuery(directory);
  return path === DIRECTORY_PATH ? origin.href : href;
}

/**
 * The directory that a signature vouches for: the part of `Signature-Agent` that it covers, in either form.
 * A member with parameters is ignored (draft -01 §5.2.1), which leaves the signature with none.
 */
export function coveredAgent(
  { label, covered }: Signature,
  fields: HeaderList,
): Target | VerifyFailure | undefined {
  const header = fields.get('signature-agent');
  if (!header) return agentFailure('The request has no Signature-Agent, so it names no key directory.');
  const keys = covered
    .filter(([name]) => name === 'signature-agent')
    .map(([, parameters]): unknown => parameters.get('key'));
  if (keys.length === 0) return agentFailure('The signature does not cover "signature-agent".');

  const member = header.startsWith('"') ? parseField(parseItem, header) : ownMember(header, label, keys);
  if (member instanceof VerifyFailure) return member;
  if (member instanceof Error)
    return agentFailure(`Signature-Agent is neither "URL" nor label="URL": ${member.message}.`);
  if (member[1].size > 0) return undefined;
  const url: unknown = member[0];
  if (typeof url !== 'string') return agentFailure('The URL in Signature-Agent must be in double quotes.');
  return (
    directoryAt(url) ?? agentFailure(`Signature-Agent names ${JSON.stringify(clip(url))}, not an https URL.`)
  );
}

/** `keys` has the `key` parameter of each covered `signature-agent`; `undefined` covers every member. */
function ownMember(
  header: string,
  label: string,
  keys: readonly unknown[],
): Item | InnerList | VerifyFailure | Error {
  const members = parseField(parseDictionary, header);
  if (members instanceof Error) return members;
  const signed = [...members].filter(([key]) => keys.includes(key) || keys.includes(undefined));
  const plain = signed.filter(([, [, parameters]]) => parameters.size === 0);
  // A signature may also cover another signer's member. Google's key is not its label, though.
  const own =
    signed.find(([key]) => key === label) ?? (plain.length > 1 ? undefined : (plain[0] ?? signed[0]));
  return (
    own?.[1] ??
    agentFailure(
      `The signature covers ${signed.length} members of Signature-Agent, and none is ${clip(label)}.`,
    )
  );
}

function agentFailure(detail: string): VerifyFailure {
  return new VerifyFailure('components', detail);
}
