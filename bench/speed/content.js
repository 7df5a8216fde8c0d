import { seeded } from '../support/random.js';

const WORDS =
  'account api archive cart comment draft feed forum gallery help media news print search shop tag user wiki'.split(
    ' ',
  );

const LARGE_RULES = 17_550;

/** One rule in ten has a wildcard, and one in five is an Allow. None touches /articles/. */
export function accessRules(count) {
  const { pick } = seeded(count);
  return Array.from({ length: count }, (_, n) => {
    const [section, part] = [pick(WORDS), `${pick(WORDS)}-${n}`];
    const wildcards = [`/${section}/*/${part}`, `/*?${part}=`, `/*/${part}.pdf$`];
    return { allow: n % 5 === 3, pattern: n % 10 === 0 ? pick(wildcards) : `/${section}/${part}/` };
  });
}

export function robotsTxt(rules) {
  const lines = rules.map(({ allow, pattern }) => `${allow ? 'Allow' : 'Disallow'}: ${pattern}`);
  return ['User-agent: *', ...lines, ''].join('\n');
}

/** nginx fills in `@HOST@` and `@ORIGIN@`, so that no two sites serve the same file. */
const siteRobots = (count) => `${robotsTxt(accessRules(count - 2))}Disallow: /@HOST@/\nDisallow: /private/\n`;

function html(bytes) {
  const head = `<!doctype html><html lang="en"><head><meta charset="utf-8"><title>An article</title>
<meta name="viewport" content="width=device-width"><meta name="robots" content="index, follow">
<link rel="stylesheet" href="/style.css"><link rel="icon" href="/icon.svg"></head><body>`;
  const end = '</body></html>';
  return head.padEnd(bytes - end.length, `<p>${WORDS.join(' ')}</p>\n`) + end;
}

export const FILES = {
  'page.html': html(1024),
  'medium.html': html(32 * 1024),
  'large.html': html(1024 * 1024),
  'short.txt': siteRobots(20),
  'full.txt': `License: @ORIGIN@/licence.xml\n\n${siteRobots(300)}Content-Signal: ai-input=yes, ai-train=no\n`,
  // 500 KB, just within what a crawler must read.
  'large.txt': siteRobots(LARGE_RULES),
  'licence.xml': `<rsl xmlns="https://rslstandard.org/rsl">
  <content url="/">
    <license><permits type="usage">search ai-input</permits><payment type="attribution"/></license>
  </content>
  <content url="/@HOST@/"><license><prohibits type="usage">ai-all</prohibits></license></content>
</rsl>
`,
};
