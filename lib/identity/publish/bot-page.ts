import { forHtml } from '../../refusal/escape.js';
import { DIRECTORY_PATH } from '../../signature/base.js';
import { CACHE_SECONDS, SIGNATURE_SECONDS } from '../../signature/lifetimes.js';
import type { Use } from '../../terms/uses.js';
import { basePathOf, type BotProfile, CARD_PATH } from './profile.js';

const MEANINGS: Record<Use, string> = {
  'ai-input': 'as input to an AI model while it answers or acts',
  'ai-train': 'to train or fine-tune AI models',
  'ai-index': 'to build an index for an AI system',
  search: 'to build a search index',
};

const STYLE = `:root { color-scheme: light dark }
body { font: 1rem/1.55 system-ui, sans-serif; max-width: 44rem; margin: 2rem auto; padding: 0 1rem }
pre { background: #8882; padding: 0.75rem; overflow-x: auto }
a, code { overflow-wrap: anywhere }`;

/** Marks the page as one that `publish` may replace. */
export const GENERATOR = '<meta name="generator" content="goodguest">';

function link(url: string): string {
  return `<a href="${forHtml(url)}">${forHtml(url.replace(/^mailto:/, ''))}</a>`;
}

/** The page that `User-Agent` links to, written for a publisher who found the bot in a log. */
export function botPage(profile: BotProfile, keyIds: readonly string[]): string {
  const name = forHtml(profile.productToken);
  const sections =
    profile.signer === 'nobody' ? [unsigned()] : [verifying(profile), revocation(profile, keyIds)];
  return `<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
${GENERATOR}
<title>About ${name}</title>
<style>${STYLE}</style>
<main>
<h1>${name}</h1>
${[purpose(profile), addressing(name), ...sections, complaints(profile)].join('\n')}
<p>For programs, this page is summed up in the agent card: ${link(profile.url + CARD_PATH)}</p>
</main>
</html>
`;
}

function purpose({ productToken, uses, signer }: BotProfile): string {
  const shared = signer === 'edges' ? ' Several proxies share the name, each with a key of its own.' : '';
  return `<p>${forHtml(productToken)} is a proxy that fetches the pages that an AI agent asks for, where your terms allow it.
It follows no links of its own accord.${shared}</p>
<p>The uses declared for what it fetches:</p>
<ul>
${uses.map((use) => `<li><code>${use}</code>: ${MEANINGS[use]}</li>`).join('\n')}
</ul>`;
}

function addressing(name: string): string {
  return `<h2>Address it in robots.txt</h2>
<p>To block it entirely, add these two lines to your robots.txt:</p>
<pre>User-agent: ${name}
Disallow: /</pre>
<p>It then asks for none of your pages, though it still reads robots.txt to notice a change.
To keep it out of a part of your site and slow it down:</p>
<pre>User-agent: ${name}
Disallow: /private/
Crawl-delay: 5</pre>
<p>It obeys <code>Allow</code>, <code>Disallow</code> and <code>Crawl-delay</code> in the group that names it, or else in the
<code>*</code> group, and notices a change within a day. While your robots.txt answers with a server error, the last copy
governs; with no copy, it fetches nothing.</p>
<p>It also keeps a page from the agent if a declared use is ruled out by <code>Content-Usage</code>,
<code>Content-Signal</code>, TDMRep, <code>X-Robots-Tag</code> or an RSL licence.</p>`;
}

function unsigned(): string {
  return `<h2>Verify a request</h2>
<p>Signing is switched off for this bot, so its requests carry no proof of who sent them.</p>`;
}

function verifying({ url, ipsUrl }: BotProfile): string {
  const addresses = ipsUrl ? `\n<p>Its requests come from the addresses listed at ${link(ipsUrl)}.</p>` : '';
  const agent = forHtml(basePathOf(url) === '' ? url : url + DIRECTORY_PATH);
  return `<h2>Verify a request</h2>
<p>Anyone can copy a <code>User-Agent</code>, so go by the signature (Web Bot Auth, RFC 9421).
A request with this name and no signature proves nothing.</p>
<ol>
<li>See that <code>Signature-Agent</code> names <code>${agent}</code>.</li>
<li>Look up the <code>keyid</code> of <code>Signature-Input</code> in the key directory: ${link(url + DIRECTORY_PATH)}</li>
<li>Check the Ed25519 signature, which covers your host name and is good for ${SIGNATURE_SECONDS} seconds.</li>
</ol>
<p>Any Web Bot Auth verifier does all three. So does goodguest, the proxy that this bot runs on, which is a Node.js program.
To get it, ask this bot's operator for the package, and install that with <code>npm install --global FILE</code>.
Save the request's headers in a file, and give the time at which your log says that it came:</p>
<pre>goodguest verify headers.txt --trust ${agent} --at 2026-01-31T12:00:00Z</pre>${addresses}`;
}

function revocation({ signer }: BotProfile, keyIds: readonly string[]): string {
  const ways =
    signer === 'edges'
      ? `it is revoked, its proxy disconnects, its holder leaves their organisation, that organisation closes,
or its proxy stops renewing its proof`
      : 'its operator revokes or replaces it';
  const keys = keyIds.map((id) => `<li><code>${forHtml(id)}</code></li>`).join('\n');
  return `<h2>Keys and revocation</h2>
<p>A key leaves the directory when ${ways}. Keep the directory for ${CACHE_SECONDS / 60} minutes at most:
that is how long you could go on accepting a revoked key.</p>
${keys ? `<p>Listed now:</p>\n<ul>\n${keys}\n</ul>` : '<p>No key is listed now.</p>'}`;
}

function complaints({ contact, signer }: BotProfile): string {
  const quoted = [
    'the time, with its time zone',
    'the whole URL',
    'the <code>User-Agent</code> header, and the address that the request came from',
  ];
  if (signer !== 'nobody') {
    quoted.push(`the whole <code>Signature-Input</code> header, if you log it: its <code>keyid</code> tells which key
signed, and its <code>nonce</code> tells which request it was`);
  }
  const address = contact ? `Contact ${link(contact)}.` : 'The operator has published no contact address.';
  const shared =
    signer === 'edges'
      ? '\n<p>A robots.txt group binds all the proxies. To shut out just one, refuse its key id at your server. A proxy can change its key, so ask the operator to revoke it as well.</p>'
      : '';
  return `<h2>Complain</h2>
<p>${address} So that a request can be looked up, quote in a complaint:</p>
<ul>
${quoted.map((item) => `<li>${item}</li>`).join('\n')}
</ul>${shared}`;
}
