import { signatureBase } from '../base.js';
import type { VerifyingKey } from './algorithms.js';
import type { RequestMessage } from './message.js';
import type { CandidateSignature } from './precheck.js';
import type { Signature } from './signatures.js';

/**
 * Finds out why a signature does not match, by checking it against the bases that signers commonly
 * build by mistake. An answer is no guess: the key did sign that other base.
 */
export function findMistake(
  signature: Signature,
  candidate: CandidateSignature,
  request: RequestMessage,
  key: VerifyingKey,
): string | undefined {
  return mistakenBases(signature, candidate, request).find(([, base]) =>
    key.verify(base, candidate.bytes),
  )?.[0];
}

function mistakenBases(
  { label, input }: Signature,
  { base, components }: CandidateSignature,
  { authority = '', scheme, target = '', fields }: RequestMessage,
): [mistake: string, base: string][] {
  const changing = (name: RegExp, change: (value: string) => string): string =>
    signatureBase(
      components.map(([identifier, value]) => [identifier, name.test(identifier) ? change(value) : value]),
      input,
    );
  const host = (change: (value: string) => string): string => changing(/^"@authority"/, change);
  const agent = (change: (value: string) => string): string => changing(/^"signature-agent"/, change);
  const [otherScheme, defaultPort] = scheme === 'https' ? ['http', 443] : ['https', 80];
  const rawInput = fields.get('signature-input')?.slice(label.length + 1) ?? '';

  return [
    ['"@authority" with the default port, which is left out', host((value) => `${value}:${defaultPort}`)],
    ['"@authority" without its port', host((value) => value.replace(/:\d+$/, ''))],
    ['"@authority" as Host spells it, not in lower case', host(() => authority)],
    ['"@authority" with a scheme in front', host((value) => `${scheme}://${value}`)],
    [
      'the same host with or without "www.", as happens when a signature is sent again after a redirect',
      host((value) => (value.startsWith('www.') ? value.slice('www.'.length) : `www.${value}`)),
    ],
    [
      `the scheme ${otherScheme}; if the request did arrive that way, give its whole URL`,
      changing(/^"@(scheme|target-uri)"/, (value) => otherScheme + value.slice(scheme.length)),
    ],
    ['"@path" with the query, which is left out', changing(/^"@path"/, () => target)],
    ['"@method" in lower case', changing(/^"@method"/, (value) => value.toLowerCase())],
    ['the Signature-Agent URL without its double quotes', agent((value) => value.replaceAll('"', ''))],
    [
      'the whole Signature-Agent header, where the key parameter selects the value of one member',
      agent(() => fields.get('signature-agent') ?? ''),
    ],
    ['"@signature-params" with its label in front', signatureBase(components, `${label}=${input}`)],
    ['"@signature-params" with spaces that strict serialisation drops', signatureBase(components, rawInput)],
    ['the names of components without their double quotes', base.replace(/^"([^"]*)"/gm, '$1')],
    ['a base that ends in a line break', `${base}\n`],
    ['a base with CRLF line ends', base.replaceAll('\n', '\r\n')],
  ];
}
