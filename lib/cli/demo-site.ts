import { generateKeyPairSync, sign, X509Certificate } from 'node:crypto';
import { createServer, type Server } from 'node:https';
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

const PRICE = 'USD 0.01';

/** A publisher that states its terms, and checks each request's signature. It adds to `log` what it is asked. */
export function sampleSite(productToken: string, trust: Trust, pem: string, log: string[]): Server {
  const files = new Map([
    ['/robots.txt', robotsTxt(productToken)],
    ['/license.xml', LICENCE],
  ]);
  return createServer({ key: pem, cert: pem }, (request, response) => {
    void verifyRequest(request, trust).then(({ outcome, keyId }) => {
      log.push(`${request.url} (${outcome})`);
      const page =
        outcome === 'verified' ? `Welcome. Your signature verifies, under key ${keyId}.` : 'Who are you?';
      const isForSale = request.url?.startsWith('/shop/');
      response.setHeader('Content-Type', 'text/plain');
      if (outcome !== 'verified') response.writeHead(403);
      else if (!isForSale) response.writeHead(200, { 'Cache-Control': 'max-age=600' });
      else if (request.headers['crawler-exact-price'] === PRICE)
        response.writeHead(200, { 'crawler-charged': PRICE });
      else response.writeHead(402, { 'crawler-price': PRICE });
      response.end(files.get(request.url ?? '') ?? page);
    });
  });
}

/** A key, and a self-signed certificate for 127.0.0.1 that lasts an hour (RFC 5280 §4.1). Node has no call for it. */
export function sampleCredentials(): string {
  const der = (tag: number, ...parts: (Buffer | string)[]): Buffer => {
    const content = Buffer.concat(
      parts.map((part) => (typeof part === 'string' ? Buffer.from(part, 'hex') : part)),
    );
    const { length } = content;
    return Buffer.concat([
      Buffer.from(
        length < 128 ? [tag, length] : length < 256 ? [tag, 0x81, length] : [tag, 0x82, length >> 8, length],
      ),
      content,
    ]);
  };
  const sequence = (...parts: (Buffer | string)[]): Buffer => der(0x30, ...parts);
  const time = (offsetMs: number): Buffer =>
    der(0x18, Buffer.from(new Date(Date.now() + offsetMs).toISOString().replace(/[-:T]|\.\d+/g, '')));
  const ed25519 = sequence(der(0x06, '2b6570'));
  const commonName = sequence(
    der(0x31, sequence(der(0x06, '550403'), der(0x0c, Buffer.from('goodguest demo')))),
  );
  const loopbackAltName = sequence(der(0x06, '551d11'), der(0x04, sequence(der(0x87, '7f000001'))));
  const [version3, serial] = [der(0xa0, der(0x02, '02')), der(0x02, '01')];

  const { publicKey, privateKey } = generateKeyPairSync('ed25519');
  const validity = sequence(time(-60_000), time(3_600_000));
  const key = publicKey.export({ type: 'spki', format: 'der' });
  const signed = sequence(
    version3,
    serial,
    ed25519,
    commonName,
    validity,
    commonName,
    key,
    der(0xa3, sequence(loopbackAltName)),
  );
  const certificate = new X509Certificate(
    sequence(signed, ed25519, der(0x03, '00', sign(null, signed, privateKey))),
  );
  return `${certificate.toString()}${privateKey.export({ type: 'pkcs8', format: 'pem' }).toString()}`;
}
