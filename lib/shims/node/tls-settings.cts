// The proxy makes the TLS connection to the site, so a client's own certificate or pin would count for nothing.
import { readFileSync } from 'node:fs';
import tls from 'node:tls';
import { isObject, wrap } from './wrap.cjs';

/** Fewer authorities than this are a pin. A bundle of the public ones has over a hundred. */
const BUNDLE_SIZE = 10;

const contextOptions = new WeakMap<object, unknown>();

/** A `SecureContext` does not show what it was made from. */
export function watchSecureContexts(): void {
  wrap(tls, 'createSecureContext', (args, proceed) => {
    const context = proceed(...args) as object;
    contextOptions.set(context, args[0]);
    return context;
  });
}

/** The error for a request to `host`, if any of these sets of TLS options asks for what the proxy cannot do. */
export function tlsSettingsError(host: string, ...optionSets: unknown[]): Error | undefined {
  const setting = optionSets.map(unmetSetting).find(Boolean);
  return setting ? unmetSettingError(setting, host) : undefined;
}

export function unmetSettingError(setting: string, host: string): Error {
  const cause = `the proxy makes the TLS connection, and cannot use ${setting}`;
  return new Error(`goodguest: ${cause}. To keep it, pass --direct ${host} to goodguest run.`);
}

function unmetSetting(options: unknown): string | undefined {
  if (!isObject(options)) return undefined;
  const { cert, pfx, ca, checkServerIdentity, rejectUnauthorized, secureContext } =
    options as tls.ConnectionOptions;
  if (cert?.length || pfx?.length) return 'a client certificate';
  if (rejectUnauthorized !== false) {
    if (checkServerIdentity && checkServerIdentity !== tls.checkServerIdentity) return 'checkServerIdentity';
    if (ca && isPrivateAuthority(String(ca))) return 'a private CA that is not in NODE_EXTRA_CA_CERTS';
  }
  return secureContext && unmetSetting(contextOptions.get(secureContext));
}

/** An authority in `NODE_EXTRA_CA_CERTS` is one that the operator has given to the proxy. */
function isPrivateAuthority(pem: string): boolean {
  const certificates = certificatesIn(pem);
  if (certificates.length >= BUNDLE_SIZE) return false;
  try {
    const given = certificatesIn(readFileSync(process.env.NODE_EXTRA_CA_CERTS ?? '', 'latin1'));
    return !certificates.some((certificate) => given.includes(certificate));
  } catch {
    return true;
  }
}

function certificatesIn(pem: string): string[] {
  return pem.replace(/\s/g, '').match(/(?<=BEGINCERTIFICATE-----)[^-]+/g) ?? [];
}
