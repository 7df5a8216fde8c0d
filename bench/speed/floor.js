// The least that a proxy on Node can do and still sign: it forwards with undici, and checks and records nothing.
import { randomUUID } from 'node:crypto';
import { createServer } from 'node:http';
import { Agent } from 'undici';
import { generateKey, signBaseFast } from '#lib/signature/key.js';

const key = generateKey();
const dispatcher = new Agent();
const SIGNATURE_AGENT = '"https://bot.example"';

function signatureFields(authority) {
  const created = Math.floor(Date.now() / 1000);
  const input = `("@authority" "signature-agent");created=${created};expires=${created + 60};keyid="${key.id}";alg="ed25519";nonce="${randomUUID()}";tag="web-bot-auth"`;
  const base = `"@authority": ${authority}\n"signature-agent": ${SIGNATURE_AGENT}\n"@signature-params": ${input}`;
  const signature = `sig1=:${signBaseFast(key, base)}:`;
  return ['Signature-Agent', SIGNATURE_AGENT, 'Signature-Input', `sig1=${input}`, 'Signature', signature];
}

function forward({ method, url, rawHeaders }, response) {
  const { origin, host, pathname, search } = new URL(url);
  dispatcher.dispatch(
    { origin, method, path: pathname + search, headers: rawHeaders.concat(signatureFields(host)) },
    {
      onRequestStart() {},
      onResponseStart: (controller, status, headers) => response.writeHead(status, headers),
      onResponseData: (controller, chunk) => response.write(chunk),
      onResponseEnd: () => response.end(),
      onResponseError: () => response.destroy(),
    },
  );
}

const [host, port] = process.argv[2].split(':');
createServer(forward).listen(port, host);
