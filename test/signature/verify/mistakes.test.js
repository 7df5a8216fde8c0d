import t from 'tap';
import { verifyingKey } from '#lib/signature/verify/algorithms.js';
import { precheckSignature } from '#lib/signature/verify/precheck.js';
import { requestMessage } from '#lib/signature/verify/message.js';
import { findMistake } from '#lib/signature/verify/mistakes.js';
import { readSignatures } from '#lib/signature/verify/signatures.js';
import { AGENT, CREATED, makeKey, signature } from '../../verifier/bot.js';

const key = makeKey();
const COVERED = {
  '"@method"': 'GET',
  '"@scheme"': 'https',
  '"@authority"': 'site.test:8443',
  '"@path"': '/a',
  '"signature-agent";key="sig1"': `"${AGENT}"`,
};

function mistakeOf(from, to, { host = 'Site.test:8443', edit = (input) => input } = {}) {
  const signed = signature(key, COVERED, { spoil: (base) => base.replace(from, to) });
  const headers = { host, 'signature-agent': `sig1="${AGENT}"`, ...signed };
  headers['Signature-Input'] = edit(headers['Signature-Input']);
  const request = requestMessage({ method: 'GET', url: '/a?b', headers });
  const [first] = readSignatures(request.fields);
  return findMistake(first, precheckSignature(first, request, CREATED), request, verifyingKey(key.jwk));
}

t.test("a signer's usual mistakes are told apart", async (t) => {
  for (const [from, to, mistake, options] of [
    [':8443', ':443', /with the default port/, { host: 'site.test' }],
    [':8443', '', /without its port/],
    ['site.test:', 'Site.test:', /not in lower case/],
    ['site.test:', 'https://site.test:', /scheme in front/],
    ['site.test:', 'www.site.test:', /after a redirect/],
    [': https', ': http', /the scheme http;/],
    [': /a', ': /a?b', /with the query/],
    ['GET', 'get', /"@method" in lower case/],
    [`"${AGENT}"`, AGENT, /URL without its double quotes/],
    [`"${AGENT}"`, `sig1="${AGENT}"`, /whole Signature-Agent header/],
    [': (', ': sig1=(', /label in front/],
    [';keyid', '; keyid', /spaces/, { edit: (input) => input.replace(';keyid', '; keyid') }],
    [/^"(.*?)"/gm, '$1', /names of components/],
    [/$/, '\n', /ends in a line break/],
    [/\n/g, '\r\n', /CRLF/],
  ]) {
    t.match(mistakeOf(from, to, options), mistake);
  }
});

t.test('no cause is made up for any other mismatch', async (t) => {
  t.equal(mistakeOf('site.test:', 'other.test:'), undefined);
});
