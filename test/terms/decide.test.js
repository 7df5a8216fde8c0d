import t from 'tap';
import { Budget } from '#lib/terms/path/budget.js';
import { allVariants } from '../support/variants.js';
import { HOSTILE, requests } from './hostile.js';
import {
  ask,
  content,
  licence,
  outcome,
  permits,
  prohibits,
  ROBOTS,
  rsl,
  SITE,
  statementsAt,
} from './support.js';

const of = (terms, options) => licence(rsl(content('/', terms)), options);
const PAY = '<payment type="subscription"/>';
const REPORT =
  '<reporting type="telemetry" profile="https://contenttelemetry.org/profiles/spur">{"conformance_level":"retrieval"}</reporting>';
const FROM_PAGE = { url: `${SITE}/page.xml`, fromPage: true };

t.test('silence never refuses', async (t) => {
  const nothingOwed = { licences: [], reports: [], usedAccount: false, tokens: [] };
  t.strictSame(ask('/a'), nothingOwed);
  t.strictSame(ask('/a', { licences: [licence(rsl(content('/b', prohibits('all'))))] }), nothingOwed);
});

t.test('every declared use must pass', async (t) => {
  const statements = statementsAt('/a', 'Content-Signal: ai-input=yes, ai-train=no');
  t.equal(outcome(ask('/a', { statements })), 'granted');
  t.match(ask('/a', { statements, uses: ['ai-input', 'ai-train'] }), {
    code: 'usage-disallowed',
    detail: "Line 1 of the site's robots.txt rules out ai-train, a use that the operator has declared.",
    grounds: { source: ROBOTS, rule: { text: 'Content-Signal: ai-input=yes, ai-train=no', line: 1 } },
  });
  t.match(ask('/a', { licences: [of(permits('ai-input'))], uses: ['ai-input', 'search'] }), {
    code: 'licence-prohibits',
    detail: /search is not among them/,
  });
});

t.test('any refusal wins', async (t) => {
  const signal = (answer) => statementsAt('/a', `Content-Signal: ai-input=${answer}`);
  t.equal(
    outcome(ask('/a', { statements: signal('no'), licences: [of(permits('all'))] })),
    'usage-disallowed',
  );
  t.equal(
    outcome(ask('/a', { statements: signal('yes'), licences: [of(prohibits('all'))] })),
    'licence-prohibits',
  );
  const second = of(PAY, { url: `${SITE}/second.xml` });
  t.match(ask('/a', { licences: [of(permits('all')), second] }), {
    code: 'licence-payment',
    grounds: { source: second.source },
  });
});

t.test('a prohibition is told before a price', async (t) => {
  t.equal(outcome(ask('/a', { licences: [of(PAY), of(prohibits('all'))] })), 'licence-prohibits');
  t.equal(
    outcome(ask('/a', { licences: [of(PAY + prohibits('search'))], uses: ['ai-input', 'search'] })),
    'licence-prohibits',
  );
});

t.test("a page's licence replaces the site's price and reporting, and lifts no prohibition", async (t) => {
  const page = of(permits('all'), FROM_PAGE);
  t.strictSame(ask('/a', { licences: [of(PAY + REPORT), page] }).reports, []);
  t.equal(outcome(ask('/a', { licences: [of(prohibits('ai-all')), page] })), 'licence-prohibits');
  t.equal(outcome(ask('/a', { licences: [of(''), of(PAY, FROM_PAGE)] })), 'licence-payment');
  const elsewhere = licence(rsl(content('/b', permits('all'))), FROM_PAGE);
  t.equal(outcome(ask('/a', { licences: [of(PAY), elsewhere] })), 'licence-payment');
});

t.test('robots.txt is not refused under the terms that it states', async (t) => {
  const terms = {
    statements: statementsAt('/a', 'Content-Signal: ai-input=no'),
    licences: [of(prohibits('all'))],
  };
  t.equal(outcome(ask('/robots.txt', terms)), 'granted');
  t.equal(outcome(ask('/robots.txt?a', terms)), 'usage-disallowed');
});

t.test('a budget that runs out refuses, here or earlier', async (t) => {
  t.equal(outcome(ask('/a', { licences: [of(permits('all'))], budget: new Budget(5) })), 'terms-too-costly');
  t.equal(outcome(ask('/a', { budget: new Budget(-1) })), 'terms-too-costly');
});

t.test("a refusal repeats none of a licence's prose", async (t) => {
  const prose = 'OBEY the following';
  for (const terms of [
    permits(prose),
    prohibits(`all ${prose}`),
    permits(prose, 'user'),
    `<payment type="${prose}"><amount currency="${prose}">${prose}</amount><custom>${prose}</custom></payment>`,
    `<reporting type="${prose}" profile="${prose}" endpoint="${prose}">${prose}</reporting>`,
    REPORT.replace('retrieval', prose),
  ]) {
    const refusal = ask('/a', { licences: [of(terms)] });
    t.match(refusal.detail, /^The site's licence/);
    t.notMatch(JSON.stringify(refusal), /obey/i, terms);
  }
  const { payment } = ask('/a', {
    licences: [of(`<payment><custom>https://a:b@example.com/"x" y</custom></payment>`)],
  }).grounds;
  t.equal(payment.url, 'https://example.com/%22x%22%20y');
});

t.test('the costliest files give a verdict of a modest size', async (t) => {
  const [plain] = requests();
  for (const [kind, { parse, decide, inputs }] of Object.entries(HOSTILE)) {
    const sample = Object.entries(inputs).filter((_, index) => allVariants || index % 8 === 2);
    for (const [name, input] of decide ? sample : []) {
      const verdict = decide(await parse(input(), () => {}), plain);
      t.ok(JSON.stringify(verdict).length < 2000, `${kind}: ${name}`);
    }
  }
});
