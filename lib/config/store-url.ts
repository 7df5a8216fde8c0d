/** Where the setting `store` says that Redis is. */
export interface StoreAddress {
  /** For messages: the URL without its credentials. */
  readonly label: string;
  readonly username: string | undefined;
  readonly password: string | undefined;
  /** For a `redis://` or `rediss://` URL. */
  readonly url?: URL;
  /** For a `redis+sentinel://` URL: whom to ask for the primary, and its name. */
  readonly sentinel?: { readonly sentinels: { host: string; port: number }[]; readonly name: string };
}

// A URL parser takes only one host.
const SENTINEL_URL = /^redis\+sentinel:\/\/(.*@)?([^/?#@]+)\/([^/?#@]+)\/?$/i;
const SENTINEL_PORT = 26379;

export function parseStoreUrl(text: string): StoreAddress | undefined {
  const [, credentials = '', hosts, name] = SENTINEL_URL.exec(text) ?? [];
  try {
    const urls = hosts?.split(',').map((host) => new URL(`redis://${credentials}${host.trim()}`));
    const url = urls?.[0] ?? new URL(text);
    if (!/^rediss?:$/.test(url.protocol) || !url.host) return undefined;
    const [username, password] = [url.username, url.password].map(
      (part) => decodeURIComponent(part) || undefined,
    );
    // After an unescaped `/`, `?` or `#` in a password, a part of it would be taken for the host, and be shown.
    if (`${url.pathname}${url.search}${url.hash}`.includes('@')) return undefined;
    if (!urls || !name) return { label: url.host, username, password, url };
    const sentinels = urls.map(({ hostname, port }) => ({
      host: hostname.replace(/^\[|\]$/g, ''),
      port: Number(port || SENTINEL_PORT),
    }));
    return {
      label: `${hosts}/${name}`,
      username,
      password,
      sentinel: { sentinels, name: decodeURIComponent(name) },
    };
  } catch {
    return undefined;
  }
}
