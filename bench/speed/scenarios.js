import { FILES } from './content.js';

const PATHS = 1000;
const page = FILES['page.html'];

const pathIn = (section, n) => `/${section}/2026/${n}/how-a-good-guest-behaves?ref=front-page`;
const oneSite = (origin, section, count = PATHS) =>
  Array.from({ length: count }, (_, n) => origin + pathIn(section, n));
const plain = ({ port }) => `http://127.0.0.1:${port}`;

/** One page on each of `count` loopback addresses. */
export function manySites({ port }, count) {
  return Array.from({ length: count }, (_, n) => {
    const address = [127, 1 + Math.floor(n / 40_000), Math.floor(n / 200) % 200, 1 + (n % 200)].join('.');
    return `http://${address}:${port}${pathIn('articles', n)}`;
  });
}

/** The scenarios that put a proxy under load. Those that are `alone` have no rival to compare with. */
export const SCENARIOS = {
  page: {
    title: '1 KB HTML page, behind 300 rules and a licence',
    urlsAt: (site) => oneSite(plain(site), 'articles'),
    body: page,
    hasFloor: true,
  },
  cached: {
    title: "The same page, from the cache's memory",
    urlsAt: (site) => oneSite(plain(site), 'cached'),
    body: page,
    cached: true,
  },
  disk: {
    title: "Pages of 32 KB from the cache's disk, ten times as many as its memory holds",
    urlsAt: (site) => oneSite(plain(site), 'stored', 10_000),
    body: FILES['medium.html'],
    cached: true,
    onDisk: true,
  },
  tls: {
    title: 'The same page, over TLS to the site',
    urlsAt: ({ tlsPort }) => oneSite(`https://127.0.0.1:${tlsPort}`, 'articles'),
    body: page,
    tls: true,
    hasFloor: true,
  },
  large: {
    title: '1 MB HTML bodies',
    urlsAt: (site) => oneSite(plain(site), 'large', 50),
    body: FILES['large.html'],
  },
  refusals: {
    title: 'Refusals (Squid has one deny rule)',
    urlsAt: (site) => oneSite(plain(site), 'private'),
    refused: true,
  },
  sites: {
    title: '10,000 distinct sites in turn, each visited once before',
    urlsAt: (site) => manySites(site, 10_000),
    body: page,
  },
  'large-robots': {
    title: 'Eight sites in turn, each with 500 KB of robots.txt',
    urlsAt: ({ port }) =>
      Array.from(
        { length: 200 },
        (_, n) => `http://127.200.0.${2 + (n % 8)}:${port}${pathIn('articles', n)}`,
      ),
    body: page,
    alone: true,
  },
};
