import t from 'tap';
import { readingsOf } from '#lib/terms/path/readings.js';
import { parseRobotsTxt } from '#lib/terms/robots/parse.js';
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
    ...[
      'ai-use=no',
      'ai-use="n"',
      'ai-use=?0',
      'ai-use',
      'ai-use=(n)',
      'ai-use=n,',
      'ai-use=n, Search=y',
    ].map((value) => [value, '']),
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
    ['Content-Usage: /a ai-use=y\nContent-Usage: /a ai-use=n', '/a', 'ai-input'],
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
