// The costliest inputs that we know of, each as large as its limit lets it be.
import { HeaderList } from '#lib/http/headers.js';
import { HeadReader } from '#lib/terms/page/head.js';
import { readHeaderTerms } from '#lib/terms/page/headers.js';
import { readingsOf } from '#lib/terms/path/readings.js';
import { targetAt } from '#lib/http/target.js';
import { matchAccess } from '#lib/terms/robots/match.js';
import { parseRobotsTxt } from '#lib/terms/robots/parse.js';
import { parseRslWithPauses } from '#lib/terms/rsl/parse.js';
import { compileUsageRules, robotsStatements } from '#lib/terms/usage/robots.js';
import { parseTdmRep, tdmRepStatements } from '#lib/terms/usage/tdmrep.js';
import { USES } from '#lib/terms/uses.js';
import { ask, budget, content, PAGE, permits, prohibits, ROBOTS, rsl, TOKEN } from './support.js';

const KIB = 1024;

/** As many pieces as fit in `bytes`, less some room for what encloses them. */
function fill(piece, bytes = 512 * KIB) {
  const pieces = [];
  for (let size = 400; ;) {
    const next = typeof piece === 'string' ? piece : piece(pieces.length.toString(36), pieces.length);
    if ((size += Buffer.byteLength(next)) > bytes) return pieces.join('');
    pieces.push(next);
  }
}

const half = (piece) => fill(piece, 256 * KIB);
const mebibyte = (piece) => fill(piece, 1024 * KIB);
const field = (piece) => fill(piece, 64 * KIB);
const group = (lines) => `User-agent: *\n${lines}`;
const offer = (terms) => rsl(content('/', terms));
const report = (body, endpoint = '') =>
  `<reporting type="telemetry" profile="https://contenttelemetry.org/profiles/spur" endpoint="${endpoint}">${body}</reporting>`;
const starsAt = (count) => `/${count.toString(2).replaceAll('0', 'a').replaceAll('1', '*a')}`;

const LONG = 'a'.repeat(32_000);
const AMBIGUOUS = '//.%2F//./;x';

/** Requests for the costliest paths within the default limit on a URL. */
export const requests = () =>
  [
    '/a',
    `/${LONG}`,
    `/${LONG}${AMBIGUOUS}`,
    `/${'ab'.repeat(16_000)}`,
    `/${'%'.repeat(32_000)}${AMBIGUOUS}`,
  ].map((path) => ({ page: targetAt(PAGE.origin, path), readings: readingsOf(path) }));

function decideUnder(request, gather) {
  const question = { ...request, uses: USES, budget: budget() };
  return ask('/', { ...question, ...gather(question.readings, question.budget) });
}

/**
 * For each kind of input: how it is parsed (with a pause wherever the proxy makes one),
 * how a path is decided under it, and the inputs by name.
 */
export const HOSTILE = {
  'robots.txt': {
    parse(text) {
      const robots = parseRobotsTxt(text, TOKEN);
      return { robots, rules: compileUsageRules(robots.usageLines) };
    },
    decide: ({ robots, rules }, request) =>
      decideUnder(request, (readings, budget) => {
        matchAccess(robots, readings, budget);
        return { statements: robotsStatements(rules, readings, ROBOTS, budget) };
      }),
    inputs: {
      'blank lines': () => fill('\n'),
      'tiny records': () => group(fill('a:\n')),
      'short rules': () => group(fill((id) => `Allow:/${id}\n`)),
      'one rule repeated': () => group(fill('Allow:/\n')),
      'wildcard rules': () => group(fill((id) => `Allow:*${id}\n`)),
      'near misses': () => group(fill((_, count) => `Allow:*${'a'.repeat(count % 7)}baaaaa\n`)),
      'long near misses': () => group(fill(`Allow:*${'ab'.repeat(100)}aa${'ab'.repeat(400)}\n`)),
      'short near misses': () => group(fill(`Allow:*ababaa\n`)),
      'nested prefixes': () => group(fill((_, count) => `Allow:/${'a'.repeat(count)}\n`)),
      'near misses of middling length': () => group(fill(`Allow:*${'ab'.repeat(20)}aa${'ab'.repeat(70)}\n`)),
      'as many Content-Usage lines as are read': () => fill((id) => `Content-Usage:${id}=(\n`, 19 * KIB),
      'as many Content-Signal lines as are read': () =>
        fill('Content-Signal:use=full,search=yes\n', 34 * KIB),
      'nested prefixes over long rules': () =>
        group(half(`Allow:/${'a'.repeat(800)}\n`) + half((_, count) => `Allow:/${'a'.repeat(count)}\n`)),
      'only wildcards': () => group(`Disallow:${fill('*')}`),
      'wildcards and letters': () => group(`Disallow:${fill('*a')}`),
      'wildcards and escapes': () => group(`Disallow:${fill('*%')}`),
      'bare percent signs': () => group(`Disallow:/${fill('%')}`),
      'letters beyond ASCII': () => group(`Disallow:/${fill('aé')}`),
      'rules to respell': () => group(fill((id) => `Allow:/|${id}|\n`)),
      'a run of spaces': () => group(`a${fill(' ')}b c`),
      'many agents': () => `User-agent: ${fill((id) => `${id},`)}`,
      'empty agents': () => `User-agent: ${fill(',')}`,
      'agent lines': () => fill((id) => `User-agent:${id}\n`),
      licences: () => fill((id) => `License:/${id}\n`),
      'broken Content-Usage lines': () => fill((id) => `Content-Usage:${id}=(\n`),
      'Content-Usage lines': () => fill('Content-Usage:all=y\n'),
      'one long Content-Usage': () => `Content-Usage:${fill('a,')}a`,
      'Content-Signal lines': () => fill((id) => `Content-Signal:*${id} use=full\n`),
      'one long Content-Signal': () => `Content-Signal:${fill('use=a ')}`,
    },
  },
  licence: {
    parse: parseRslWithPauses,
    decide: (document, request) =>
      decideUnder(request, () => ({ licences: document.unreadable ? [] : [{ document, source: ROBOTS }] })),
    inputs: {
      'ordinary entries': () => rsl(fill((id) => content(`/articles/${id}/`, permits('ai-input search')))),

      'entries on many hosts': () => rsl(fill((id) => `<content url="http://é${id}/*a"/>`)),

      'as many offers as are read': () => rsl(`<content url="/">${fill('<license/>', 310 * KIB)}</content>`),
      'tiny elements': () => rsl(fill('<a/>')),
      'deep elements': () => rsl(fill('<a>')),
      attributes: () => rsl(`<content ${fill((id) => `a${id}="" `)}/>`),
      namespaces: () => rsl(`<a ${half((id) => `xmlns:a${id}="b" `)}>${half('<a xmlns:b="c"/>')}</a>`),
      entities: () => offer(permits(fill('&lt;'))),
      comments: () => offer(permits(fill('a<!---->'))),
      tokens: () => offer(permits(fill((id) => `${id} `))),
      'bare entries': () => rsl(fill((id) => `<content url="*${id}"/>`)),
      alternates: () =>
        rsl(
          `<content url="/"><license/>${fill((id) => `<alternate>http://é${id}</alternate>`, 160 * KIB)}</content>`,
        ),
      'offers with a server': () =>
        rsl(`<content url="/" server="a">${fill('<license/>', 310 * KIB)}</content>`),
      'absolute entries': () => rsl(fill((id) => `<content url="http://é${id}"/>`)),
      'overlapping entries': () => rsl(fill((_, count) => content(starsAt(count), ''))),
      'overlapping entries with many offers': () =>
        rsl(fill((_, count) => content(starsAt(count), ...Array(60).fill('')))),
      'one long pattern': () => rsl(content(fill('*a'), '')),
      offers: () => rsl(`<content url="/">${fill('<license/>')}</content>`),
      'stray terms beside offers': () =>
        rsl(`<content url="/">${prohibits(half((id) => `${id} `))}${fill('<license/>', 32 * KIB)}</content>`),
      'broken demands': () => offer(fill(report('{'))),
      demands: () => offer(fill((id) => report('{"conformance_level":"retrieval"}', id))),
      'a long URL': () => offer(`<payment><custom>http://a/${fill('é"')}</custom></payment>`),
      'a long host': () =>
        rsl(content(`http://${fill((_, count) => String.fromCodePoint(0x4e00 + (count % 20_000)))}/`, '')),
    },
  },
  'TDMRep file': {
    parse: parseTdmRep,
    decide: (file, request) =>
      decideUnder(request, (readings, budget) => ({
        statements: tdmRepStatements(file, readings, ROBOTS, budget),
      })),
    inputs: {
      rules: () => `[${fill((id) => `{"location":"*${id}"},`)}0]`,
      'absolute rules': () => `[${fill((id) => `{"location":"http://é${id}"},`)}0]`,
      nesting: () => half('[') + half(']'),
      'empty objects': () => `[${fill('{},')}0]`,
      'one long pattern': () => `[{"location":"${fill('*%')}"}]`,
    },
  },
  'page head': {
    // In pieces of 64 KiB, as a socket gives them.
    async parse(text, pause) {
      const [bytes, reader] = [Buffer.from(text), new HeadReader(PAGE, TOKEN, USES)];
      for (let at = 0; at < bytes.length; at += 64 * KIB) {
        await pause();
        if (reader.write(bytes.subarray(at, at + 64 * KIB))) break;
      }
      return reader.end();
    },
    inputs: {
      'tiny tags': () => `<head>${mebibyte('<br>')}`,
      'deep tags': () => `<head>${mebibyte('<i>')}`,
      'stray end tags': () => `<head>${'<i>'.repeat(60)}${mebibyte('</b>')}`,
      attributes: () => `<head><meta ${mebibyte((id) => `${id} `)}>`,
      entities: () => `<head><title>${mebibyte('&lt')}`,
      'angle brackets': () => `<head>${mebibyte('<')}`,
      'one comment': () => `<head><!--${mebibyte('-')}`,
      'meta tags': () => `<head>${mebibyte('<meta name=robots content=noai>')}`,
      'one long meta tag': () => `<head><meta name=robots content="${mebibyte(',')}">`,
      links: () => `<head>${mebibyte('<link rel=license type=application/rsl+xml href=/l>')}`,
      'one long link': () =>
        `<head><link rel=license type=application/rsl+xml href="http://a/${mebibyte('aé')}">`,
      'inline licences': () =>
        `<head>${mebibyte(`<script type=application/rsl+xml>${rsl(fill((id) => content(`http://é${id}`, ''), 127 * KIB))}</script>`)}`,
    },
  },
  'request path': {
    parse: readingsOf,
    inputs: {
      escapes: () => `/${'%'.repeat(32_000)}${AMBIGUOUS}`,
      segments: () => `${'/a'.repeat(16_000)}${AMBIGUOUS}`,
      'dot segments': () => `${'/a/.;'.repeat(6000)}${AMBIGUOUS}`,
    },
  },
  'response header': {
    parse: (fields) => readHeaderTerms(new HeaderList(fields), PAGE, TOKEN),
    inputs: {
      spaces: () => ['link', `<a>;${field(' ')}rel=license;type=application/rsl+xml`],
      relations: () => ['link', `<a>;type=application/rsl+xml;rel="license ${field('a ')}"`],
      'parameters and relations': () => [
        'link',
        `<a>;type=application/rsl+xml;${fill((id) => `${id}=1;`, 32 * KIB)}rel="license ${fill('a ', 32 * KIB)}"`,
      ],
      'open brackets': () => ['link', `${field('<')}rsl+xml`],
      'a long charset': () => ['link', `<a>;rel=license;type=application/rsl+xml;a*=${field('a')}`],
      'broken dictionaries': () => Array(3500).fill(['content-usage', '(']).flat(),
      directives: () => ['x-robots-tag', field('a:,')],
    },
  },
};
