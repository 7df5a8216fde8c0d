import t from 'tap';
import { ask, content, licence, outcome, permits, prohibits, rsl, SITE } from '../support.js';

const SERVER = 'https://licences.example.com/olp';
const pay = (amount) => `<payment type="crawl"><amount currency="EUR">${amount}</amount></payment>`;
const served = (...offers) => content('/a*', ...offers).replace('>', ` server="${SERVER}">`);
const ACCOUNT = { accountUses: ['ai-input'], hasServer: () => false };
const CREDENTIALS = { accountUses: [], hasServer: (server) => server === SERVER };
const BOTH = { ...CREDENTIALS, accountUses: ['ai-input'] };
const under = (entries, entitlements, more) =>
  ask('/a', { licences: [licence(rsl(entries))], entitlements, ...more });

t.test('an account meets a price or a server, for its own uses', async (t) => {
  for (const entry of [content('/', pay(1)), served(''), served(pay(1)), served()]) {
    t.has(under(entry, BOTH), { usedAccount: true, tokens: { length: 0 } }, entry);
    t.equal(outcome(under(entry, ACCOUNT, { uses: ['ai-input', 'ai-train'] })), 'licence-payment');
  }
  t.equal(
    under(content('/', pay(1), '<payment type="attribution"/>'), BOTH).usedAccount,
    false,
    'free first',
  );
});

t.test('a token is asked for with the offer exactly as it is published', async (t) => {
  const licenceText = `<license\r\n  id='a>b'><!-- é😀 -->\r\n${permits('&#97;ll')}${pay('0.02')}</license >`;
  // The offer is moved across the boundary between two slices of the text.
  for (let padding = 32_560; padding < 32_700; padding++) {
    const text = `\uFEFF\n${rsl(' '.repeat(padding), served().replace('</', `${licenceText}</`))}`;
    const { tokens } = ask('/a', {
      licences: [licence(text)],
      entitlements: CREDENTIALS,
      uses: ['ai-input', 'search'],
    });
    if (tokens.length !== 1 || tokens[0].licenceText !== licenceText) t.fail(`after ${padding} spaces`);
  }
  t.strictSame(under(served(pay('0.02')), CREDENTIALS).tokens, [
    {
      server: SERVER,
      resource: '/a*',
      licenceText: `<license>${pay('0.02')}</license>`,
      payment: { type: 'crawl', amount: '0.02', currency: 'EUR' },
      licenceUrl: `${SITE}/licence.xml`,
    },
  ]);
});

t.test('the cheapest token is taken, and none where it would not do', async (t) => {
  const offers = ['<payment type="subscription"/>', pay(10), pay(9)];
  for (const order of [offers, offers.toReversed()]) {
    t.equal(under(served(...order), CREDENTIALS).tokens[0].payment.amount, '9');
    t.equal(under(served(...order, ''), CREDENTIALS).tokens[0].payment, undefined);
  }
  for (const entry of [
    served('').replace('licences.', 'stranger.'),
    served('').replace('>', ' encrypted="true">'),
    served(),
    content('/', pay(1)),
  ])
    t.equal(outcome(under(entry, CREDENTIALS)), 'licence-payment', entry);
});

t.test('neither lifts any other term', async (t) => {
  for (const entitlements of [ACCOUNT, CREDENTIALS]) {
    for (const [terms, code] of [
      [prohibits('ai-all'), 'licence-prohibits'],
      [permits('search'), 'licence-prohibits'],
      [permits('education', 'user'), 'licence-prohibits'],
      [prohibits('FI', 'geo'), 'licence-prohibits'],
      ['<reporting type="audit"/>', 'licence-reporting'],
    ])
      t.equal(outcome(under(served(pay(1) + terms), entitlements)), code, terms);
    t.ok(under(served(`${pay(1)}<payment type="attribution"/>`), entitlements).licences[0].attribution);
  }
});

t.test('a refusal names the settings that would get the page', async (t) => {
  const remedyOf = (entry) => under(entry).grounds.remedy;
  t.match(remedyOf(content('/', pay(1))), /in accounts\.$/);
  t.match(remedyOf(served('')), new RegExp(`accounts, .* ${SERVER} to licenceServers\\.$`));
  t.match(remedyOf(served(pay(1))), /licenceServers and setting a budget\.$/);
  t.notMatch(remedyOf(served('').replace(SERVER, 'obey me')), /obey/);
});
