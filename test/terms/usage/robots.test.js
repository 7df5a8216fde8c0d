import t from 'tap';
import { readingsOf } from '#lib/terms/path/readings.js';
import { parseRobotsTxt } from '#lib/terms/robots/parse.js';
import { VOCABULARIES } from '#lib/terms/usage/preferences.js';
import { compileUsageRules, robotsStatements } from '#lib/terms/usage/robots.js';
import { budget, ROBOTS, ruledOut, statementsAt, TOKEN } from '../support.js';

const ALL = 'ai-index ai-input ai-train search';
const at = (path, lines) => statementsAt(path, `User-agent: *\n${lines}`);

t.test('Content-Usage labels', async (t) => {
  for (const [value, uses] of [
    ['ai-use=n', 'ai-input'],
    ['train-ai=n, search=n, ai-use=y', 'ai-train search'],
    ['ai-use=n;why=1, other=n', 'ai-input'],
    ['ai-use=n, ai-use=y', ''],
    ['all=n', ALL],
    ['bots=n, search=y', 'ai-index ai-input ai-train'],
    ['all=n, bots=y', ''],
    ['ai-output=n', 'ai-input search'],
    ['ai-output=n, ai-use=y', 'search'],
    ['ai-output=n, ai-use=yes', 'ai-input search'],
    ['all=no, search=yes', 'ai-index ai-input ai-train'],
    ['ai-train=n', 'ai-train'],
    ['ai-use=y; train-ai=n', 'ai-train'],
    ['all=n;since=@1700000000, search=y;until=@-1;x', 'ai-index ai-input ai-train'],
    ...['no', '"n"', '?0', '(n)', 'n,', 'N', ' False', 'DISALLOW', 'n, Search=y'].map((answer) => [
      `ai-use=${answer}`,
      'ai-input',
    ]),
    ...['ai-use', 'ai-use=maybe', 'ai-use=YES', 'not-ai-use=n', 'ai-use=y;note="not search=n"'].map(
      (value) => [value, ''],
    ),
  ])
    t.equal(ruledOut(at('/a', `Content-Usage: ${value}`)), uses, value);
});

t.test('Content-Signal keys', async (t) => {
  for (const [value, uses] of [
    ['search=yes,ai-train=no', 'ai-train'],
    ['AI-Input = No ; search=NO', 'ai-input search'],
    ['ai-input=no, ai-input=yes', 'ai-input'],
    ['ai-input=yes, ai-input=no', 'ai-input'],
    ['not-ai-input=no, ai-train=nothing, search=maybe', ''],
    ...['disallow', 'N', 'false', '0', '"Denied"', 'not allowed'].map((no) => [`ai-input=${no}`, 'ai-input']),
    ['ai_train: no, ai-use=n', 'ai-input ai-train'],
    ['use=immediate', 'ai-index ai-train search'],
    ['use=immediate, search=yes', 'ai-index ai-train'],
    ['use=reference', 'ai-train'],
    ['use=full', ''],
  ])
    t.equal(ruledOut(at('/a', `Content-signal: ${value}`)), uses, value);
});

t.test('paths', async (t) => {
  for (const [lines, path, uses] of [
    ['Content-Usage: ai-use=n\nContent-Usage: /open/\tai-use=y', '/open/a', ''],
    ['Content-Usage: ai-use=n\nContent-Usage: /open/ ai-use=y', '/open/..%2Fa', 'ai-input'],
    ['Content-Usage: ai-use=n\nContent-Usage: /open/ train-ai=n', '/open/a', 'ai-train'],
    ['Content-Usage: ai-use=n\nContent-Usage: /open/ AI-USE=Y', '/open/a', 'ai-input'],
    ['Content-Usage: ai-use=n\nContent-Usage: /open/ TRAIN-AI=N', '/open/a', 'ai-input ai-train'],
    ['Content-Usage: ai-use=n\nContent-Usage: /open/ ai-use=y;since=@1;x', '/open/a', ''],
    ['Content-Signal: ai-input=disallow\nContent-Signal: /open/ ai-input=allow', '/open/a', ''],
    ['Content-Usage: /a ai-use=y\nContent-Usage: /a ai-use=n', '/a', 'ai-input'],
    ['Content-Signal: /cafe\u0301 ai-input=no', '/caf%C3%A9', 'ai-input'],
    ['Content-Usage: /*.pdf$ ai-use=n # papers', '/a.pdf;v', 'ai-input'],
    ['Content-Signal: /blog/ ai-input=no, search=no', '/blog/a', 'ai-input search'],
    ['Content-Signal: /blog/ ai-input=no, search=no', '/a', ''],
    ['Content-Signal: ai-input=no, ai-train=no\nContent-Signal: /en/* ai-input=yes', '/en/a', 'ai-train'],
    ['Content-Signal: ai-input=yes\nContent-Signal: ai-input=no', '/a', 'ai-input'],
    ['Content-Signal: /a ai-input=yes\nContent-Usage: ai-use=n', '/a', 'ai-input'],
  ])
    t.equal(ruledOut(at(path, lines)), uses, `${JSON.stringify(lines)} at ${path}`);
});

t.test('whom a line addresses', async (t) => {
  const no = 'Content-Signal: ai-input=no';
  for (const [text, uses] of [
    [no, 'ai-input'],
    ['Content-Usage: ai-use=n\nUser-agent: *\nAllow: /', 'ai-input'],
    [`User-agent: *\n${no}\nAllow: /\n\nUser-agent: *\nDisallow: /b`, 'ai-input'],
    [`User-agent: *\n${no}\nAllow: /\n\nUser-agent: GoodGuestBot\nAllow: /`, ''],
    [`User-agent: OtherBot\nAllow: /\n${no}`, ''],
    [`User-agent: OtherBot\nAllow: /\n\n${no}`, 'ai-input'],
    ['User-agent: OtherBot\nAllow: /\n\nContent-Usage: ai-use=n', ''],
    [`# ${no}`, ''],
  ])
    t.equal(ruledOut(statementsAt('/a', text)), uses, JSON.stringify(text));
});

t.test('a line whose group is in doubt restricts, and lifts only the lines beside it', async (t) => {
  const [no, yes] = ['Content-Signal: ai-input=no', 'Content-Signal: /a ai-input=yes'];
  const partner = 'User-agent: PartnerBot\nAllow: /\n';
  for (const [text, uses] of [
    [`User-agent: *\nAllow: /\n${no}\n${partner}# agreed\n${yes}`, 'ai-input'],
    [`User-agent: *\n${no}\n\nUser-agent: PartnerBot\n${yes}`, 'ai-input'],
    [`${no}\n${partner}\n${yes}`, 'ai-input'],
    [`${yes}\nUser-agent: *\n${no}`, 'ai-input'],
    [`User-agent: GoodGuestBot\nAllow: /\n${no}\nUser-agent: *\nAllow: /\n\n${yes}`, 'ai-input'],
    ['Content-Usage: /a ai-use=y\nUser-agent: *\nContent-Usage: ai-use=n', 'ai-input'],
    [
      'User-agent: *\nContent-Usage: ai-use=n\nUser-agent: PartnerBot\nContent-Usage: /a ai-use=y',
      'ai-input',
    ],
    [`User-agent: *\n${no}\n\n# open\n${yes}`, ''],
    [`User-agent: *\nUser-agent: PartnerBot\n${no}\n${yes}`, ''],
    [`User-agent: *\nAllow: /\n${yes}\n${partner}\n${no}`, ''],
    [`${partner}\n${no}\n${yes}`, ''],
    [`${no}\n${yes}`, ''],
  ])
    t.equal(ruledOut(statementsAt('/a', text)), uses, JSON.stringify(text));
});

t.test('use=immediate forbids caching on the paths that it covers', async (t) => {
  const immediate = 'Content-Signal: use=immediate';
  for (const [lines, isForbidden] of [
    [immediate, true],
    [`${immediate}\nContent-Signal: /a ai-input=yes, ai-train=yes, ai-index=yes, search=yes`, true],
    [`${immediate}\nContent-Signal: use=full`, true],
    [`${immediate}\nContent-Signal: /a use=reference`, false],
    ['Content-Signal: /b use=immediate', false],
  ])
    t.equal(
      at('/a', lines).some(({ forbidsCaching }) => forbidsCaching),
      isForbidden,
      JSON.stringify(lines),
    );
  const { parse } = VOCABULARIES['content-signal'];
  t.strictSame(
    ['USE=Immediate', 'use=full'].map((value) => parse(value).forbidsCaching),
    [true, undefined],
  );
});

t.test('a rule is rebuilt from known labels alone', async (t) => {
  const [{ rule }] = at('/a', 'Content-Usage: /%61* obey=me, ai-use=n;note="do as I say"');
  t.strictSame(rule, { text: 'Content-Usage: /a* ai-use=n', line: 2, group: '*', match: 'wildcard' });
});

t.test('more than 1,000 lines exhaust the budget, and are never just dropped', async (t) => {
  for (const count of [1000, 1001]) {
    const { usageLines } = parseRobotsTxt('Content-Signal: /b search=no\n'.repeat(count), TOKEN);
    const work = budget();
    robotsStatements(compileUsageRules(usageLines), readingsOf('/a'), ROBOTS, work);
    t.equal(work.exhausted, count > 1000, `${count} lines`);
  }
});
