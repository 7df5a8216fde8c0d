import t from 'tap';
import { parseRobotsTxt } from '#lib/terms/robots/parse.js';
import { decodeText } from '#lib/http/text.js';
import { accessTo, TOKEN } from '../support.js';

const refusedOf = (text) =>
  ['/a', '/b'].filter((path) => accessTo(path, text)?.rule.allow === false).join(' ');

t.test('which groups apply', async (t) => {
  for (const [text, refused] of [
    ['User-agent: *\nDisallow: /a\nUser-agent: goodguestBOT\nDisallow: /b', '/b'],
    ['User-agent: *\nDisallow: /a\nUser-agent: GoodGuestBot\nDisallow:', ''],
    ['User-agent: *\nDisallow: /a\nUser-agent: GoodGuestBot', ''],
    ['User-agent: *\nDisallow: /a\nUser-agent: GoodGuest\nUser-agent: GoodGuestBot-News\nDisallow: /b', '/a'],
    ['User-agent: GoodGuestBot/2.1\nDisallow: /a', '/a'],
    ['User-agent: OtherBot, GoodGuestBot\nDisallow: /a', '/a'],
    ['User-agent: *Bot\nDisallow: /a', ''],
    ['User-agent: *\nDisallow: /a\nUser-agent: OtherBot\nDisallow: /\nUser-agent: *\nDisallow: /b', '/a /b'],
    ['User-agent: GoodGuestBot\nUser-agent: *\nDisallow: /a\nUser-agent: *\nDisallow: /b', '/a'],
    ['User-agent: *\nUser-agent: GoodGuestBot\nDisallow: /a\nUser-agent: *\nDisallow: /b', '/a'],
    [
      'User-agent: GoodGuestBot\nSitemap: /map.xml\nHost: a\nCrawl-delay: 1\n\nUser-agent: OtherBot\nDisallow: /a',
      '/a',
    ],
    ['User-agent: GoodGuestBot\nDisallow:\nUser-agent: OtherBot\nDisallow: /a', ''],
    ['User-agent: *\nDisallow: /a\n\n# more\nDisallow: /b', '/a /b'],
    ['User-agent: *\nContent-Usage: train-ai=n\nUser-agent: OtherBot\nDisallow: /a', ''],
    ['Disallow: /a\nUser-agent: *\nDisallow: /b', '/b'],
    ['<html><body>Not found</body></html>', ''],
  ])
    t.equal(refusedOf(text), refused, JSON.stringify(text));
});

t.test('a file as people save and type it says the same', async (t) => {
  const clean = 'User-agent: *\nDisallow: /a\n';
  for (const [name, bytes] of Object.entries({
    'a byte order mark': `\uFEFF${clean}`,
    'UTF-16': Buffer.from(`\uFEFF${clean}`, 'utf16le'),
    CRLF: clean.replaceAll('\n', '\r\n'),
    CR: clean.replaceAll('\n', '\r'),
    'no last line end': clean.trim(),
    spaces: ' USER-AGENT\t:*  \n\u00a0disallow :\t/a \n',
    comments: 'User-agent: *#all\nDisallow: /a# and /b',
    slips: 'User agent: *\nDissallow: /a',
    'no colons': 'useragent *\nDisallow /a',
  }))
    t.match(
      accessTo('/a', decodeText(Buffer.from(bytes)))?.rule,
      { allow: false, line: 2, pattern: { text: /^\/a$/ } },
      name,
    );
});

t.test('a Disallow whose accents were saved apart covers the composed letters too', async (t) => {
  for (const path of ['/caf%C3%A9', '/cafe%CC%81'])
    t.equal(accessTo(path, 'User-agent: *\nDisallow: /cafe\u0301').rule.allow, false, path);
});

t.test('rules after any amount of padding count', async (t) => {
  t.equal(refusedOf(`User-agent: *\n${'Disallow: /padding\n'.repeat(25_000)}Disallow: /b`), '/b');
});

t.test('Crawl-delay is the largest plain number in our groups', async (t) => {
  for (const [lines, seconds] of [
    ['Crawl-delay: 0.25', 0.25],
    ['crawl_delay: 1,5', 1.5],
    ['Crawl-delay: 600', 600],
    [`Crawl-delay: ${'9'.repeat(400)}`, 1e9],
    ['Crawl-delay: 2\nAllow: /\nUser-agent: *\nCrawl-delay: 7\nCrawl-delay: 3', 7],
    ['Allow: /\nUser-agent: OtherBot\nCrawl-delay: 7'],
    ['Crawl-delay: 2\nAllow: /\nUser-agent: GoodGuestBot\nAllow: /'],
    ...['0', '-1', '1e3', '0x10', 'Infinity', 'soon', ''].map((value) => [`Crawl-delay: ${value}`]),
  ])
    t.equal(
      parseRobotsTxt(`User-agent: *\n${lines}`, TOKEN).crawlDelay?.seconds,
      seconds,
      JSON.stringify(lines.slice(0, 80)),
    );
});

t.test('which License lines apply', async (t) => {
  const other = 'User-agent: OtherBot\nDisallow: /\n';
  for (const [text, licences] of [
    ['License: /1\nLicence: /2\nLicense:', ['/1', '/2']],
    ['License: /site\nUser-agent: *\nLicense: /1\nAllow: /\nLicense: /2', ['/1', '/2']],
    ['License: /site\nUser-agent: *\nLicense: /any\nAllow: /\nUser-agent: GoodGuestBot\nAllow: /', ['/site']],
    ['License: /site\nUser-agent: *\nCrawl-delay: 1\nUser-agent: OtherBot\nLicense: /1', ['/1', '/site']],
    ['License: /site\nUser-agent: *\nLicense: MIT', ['/site']],
    ...[
      'MIT',
      'MIT/X11',
      'Apache-2.0',
      'GPL-2.0/MIT',
      'CC BY 4.0',
      'see https://example.com/',
      '/* none */',
    ].map((name) => [`License: ${name}`, []]),
    ['License: rsl.xml\nLicense: </1>\nLicense: "/2"\nLicense: /3 (RSL)', ['rsl.xml', '/1', '/2', '/3']],
    ['License: example.com/terms\nLicense: /our terms.xml', ['//example.com/terms', '/our terms.xml']],
    ['<!DOCTYPE html>\n<style>/*\nLicense: https://example.com/mit\n*/', []],
    ['License: /1\n<script>track()</script>', ['/1']],
    ['<b>Notice</b>: undefined index\n# <html>\nDisallow: /*<script>\nLicense: /1', ['/1']],
    [`${other}License: /theirs`, []],
    [`${other}\nLicense: /site`, ['/site']],
    [`${other}# Terms\nLicense: /site`, ['/site']],
    [`${other}Sitemap: /map.xml\nLicense: /site`, ['/site']],
    [`${other}\nHost: example.com\nLicense: /site`, ['/site']],
  ])
    t.strictSame(
      parseRobotsTxt(text, TOKEN).licenceLines.map(({ value }) => value),
      licences,
      JSON.stringify(text),
    );
});
