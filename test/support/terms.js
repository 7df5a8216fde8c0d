import { startSite } from './site.js';

export const PUBLIC = { url: 'https://bots.site.test' };
export const NO_PRIVATE = 'User-agent: *\nDisallow: /private\n';

export const licence = (terms, url = '/') =>
  `<rsl xmlns="https://rslstandard.org/rsl"><content url="${url}"><license>${terms}</license></content></rsl>`;
export const FREE = licence('<permits type="usage">all</permits>');
export const FORBIDDEN = licence('<prohibits type="usage">all</prohibits>');
export const linkTo = (url) => ({ link: `<${url}>; rel="license"; type="application/rsl+xml"` });

export const redirect = (location, status = 302) => ({ status, headers: { location } });
export const html = (head, headers) => ({
  headers: { 'content-type': 'text/html', ...headers },
  body: `<!doctype html><html><head><title>A page</title>${head}</head><body>the text</body></html>`,
});

const licensedPages = (rights, rules = '') => ({
  '/robots.txt': `License: /rights.xml\nUser-agent: *\n${rules}`,
  '/rights.xml': rights,
});

/** A site whose robots.txt names /rights.xml as its licence. */
export const licensedSite = (t, rights, rules, options) =>
  startSite(t, licensedPages(rights, rules), options);

/** The same, with no socket, for `startPipeline`. */
export const licensedIn = (pipeline, rights, rules) => pipeline.site(licensedPages(rights, rules));

/** The milliseconds between a site's requests, robots.txt aside. */
export function gapsAt(site) {
  const times = site.requests.filter(({ target }) => target !== '/robots.txt').map(({ at }) => at);
  return times.slice(1).map((at, index) => at - times[index]);
}
