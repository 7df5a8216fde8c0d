import { createPublicKey, verify } from 'node:crypto';
import { once } from 'node:events';
import http from 'node:http';
import { HeaderList } from '#lib/http/headers.js';
import { parseSettings } from '#lib/config/load.js';
import { Identity } from '#lib/identity/identity.js';
import { parseTarget } from '#lib/http/target.js';
import { ask } from '../support/client.js';
import { folder } from '../support/files.js';

export const DIRECTORY = '/.well-known/http-message-signatures-directory';
export const CARD = '/.well-known/signature-agent-card.json';
export const [HOUR, DAY] = [3600, 86_400];

/** A clock that moves only when told to. */
export function stoppedClock(start = 1_800_000_000) {
  const clock = { seconds: start, now: () => clock.seconds * 1000 };
  return clock;
}

export function fieldsOf(flat) {
  return Object.fromEntries(flat.flatMap((name, at) => (at % 2 ? [] : [[name.toLowerCase(), flat[at + 1]]])));
}

export function requestTo(url, { method = 'GET', headers = [] } = {}) {
  return { method, target: parseTarget(url), headers: new HeaderList(headers) };
}

export async function directoryAt(url) {
  const { headers, text } = await ask(url, DIRECTORY);
  const { keys } = JSON.parse(text);
  return { headers, text, keys, ids: keys.map(({ kid }) => kid) };
}

/** An identity with its listener, as `serve` would have it. */
export async function startIdentity(t, input = {}, { now, watch = true } = {}) {
  const settings = parseSettings({ stateDir: folder(), ...input });
  const server = http.createServer();
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.teardown(() => server.close());
  const url = `http://127.0.0.1:${server.address().port}`;
  const warnings = [];
  const identity = new Identity(settings, {
    listenerUrl: url,
    warn: (line) => warnings.push(line),
    watch,
    now,
  });
  t.teardown(() => identity.close());
  server.on('request', identity.handle);
  return {
    identity,
    settings,
    url,
    warnings,
    signer: identity.signer,
    directory: () => directoryAt(url),
    /** The fields that a request gets, or the refusal. */
    send(target = 'https://news.site.test/a', { isPrivate = true, ...request } = {}) {
      const identified = identity.signer.identify(requestTo(target, request), isPrivate);
      return identified.headers ? fieldsOf(identified.headers.raw) : identified;
    },
  };
}

/**
 * Checks a signature as a stranger would, with none of the product's code. `values` gives each component
 * that is not a whole field. Returns the id of the key that signed, or undefined.
 */
export function signerOf(fields, values, keys, label = 'sig1') {
  const memberOf = (field) =>
    field
      .split(', ')
      .find((text) => text.startsWith(`${label}=`))
      .slice(label.length + 1);
  const input = memberOf(fields['signature-input']);
  const lines = /^\((.*?)\)/
    .exec(input)[1]
    .split(' ')
    .map((identifier) => {
      const [, name, key] = /^"(.*?)"(?:;key="(.*)")?/.exec(identifier);
      return `${identifier}: ${values[name] ?? fields[name].slice(key ? key.length + 1 : 0)}\n`;
    });
  const jwk = keys.find(({ kid }) => input.includes(`;keyid="${kid}"`));
  const base = Buffer.from(`${lines.join('')}"@signature-params": ${input}`, 'latin1');
  const signature = Buffer.from(memberOf(fields.signature).slice(1, -1), 'base64');
  return jwk && verify(null, base, createPublicKey({ key: jwk, format: 'jwk' }), signature)
    ? jwk.kid
    : undefined;
}
