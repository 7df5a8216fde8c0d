import { createServer, type Server } from 'node:http';
import { type Trust, verifyRequest } from '../verifier/verify-request.js';

export function robotsTxt(productToken: string): string {
  return `User-agent: ${productToken}
Disallow: /private/
Content-Signal: /opinion/ ai-input=no
Crawl-delay: 1

License: /license.xml
`;
}

const LICENCE = `<?xml version="1.0"?>
<rsl xmlns="https://rslstandard.org/rsl">
  <content url="/">
    <license><permits type="usage">ai-input search</permits><payment type="attribution"/></license>
  </content>
  <content url="/archive/">
    <license><prohibits type="usage">ai-all</prohibits></license>
  </content>
  <content url="/premium/">
    <license>
      <permits type="usage">ai-input</permits>
      <payment type="crawl"><amount currency="USD">0.015</amount></payment>
    </license>
  </content>
</rsl>`;

/** A publisher that states its terms, and checks each visitor's signature. It adds to `log` what it is asked. */
export function sampleSite(productToken: string, trust: Trust, log: string[]): Server {
  const files = new Map([
    ['/robots.txt', robotsTxt(productToken)],
    ['/license.xml', LICENCE],
  ]);
  return createServer((request, response) => {
    void verifyRequest(request, trust).then(({ outcome, keyId }) => {
      log.push(`${request.url} (${outcome})`);
      const page =
        outcome === 'verified' ? `Welcome. Your signature verifies, under key ${keyId}.` : 'Who are you?';
      response.writeHead(outcome === 'verified' ? 200 : 403, { 'Content-Type': 'text/plain' });
      response.end(files.get(request.url ?? '') ?? page);
    });
  });
}
