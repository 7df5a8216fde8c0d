import t from 'tap';
import { USES } from '#lib/terms/uses.js';
import { ask, content, licence, outcome, permits, prohibits, rsl, SITE } from '../support.js';

const YES = permits('ai-input');
const [GRANTED, PROHIBITED, PRICED] = ['granted', 'licence-prohibits', 'licence-payment'];
const PAY = '<payment type="crawl"><amount currency="eur"> 0.02 </amount></payment>';
const SPUR = 'https://contenttelemetry.org/profiles/spur';
const ENDPOINT = 'https://reports.example.com/in';

const reporting = (settings, attributes = `type="telemetry" profile="${SPUR}" endpoint="${ENDPOINT}"`) =>
  `<reporting ${attributes}><![CDATA[${JSON.stringify({ conformance_level: 'retrieval', ...settings })}]]></reporting>`;
const underText = (text, question) => ask('/a', { licences: [licence(rsl(text))], ...question });
const under = (offers, question) => underText(content('/', ...offers), question);

t.test('which uses a set of offers grants', async (t) => {
  for (const [offers, granted] of [
    [[], USES],
    [[''], USES],
    [[permits('all')], USES],
    [[permits('ai-all')], ['ai-input', 'ai-train', 'ai-index']],
    [[permits('search') + permits('ai-index')], ['ai-index', 'search']],
    [[permits('')], []],
    [[permits('ai-use x:ai-input')], []],
    [[prohibits('ai-all')], ['search']],
    [[permits('all') + prohibits('ai-train')], ['ai-input', 'ai-index', 'search']],
    [[permits('ai-train ai-input') + prohibits('all')], ['ai-input', 'ai-train']],
    [[permits('ai-all') + prohibits('all')], ['ai-input', 'ai-train', 'ai-index']],
    [[permits('all') + prohibits('all')], []],
    [[YES + prohibits('ai-all')], []],
    [[YES + prohibits('all ai-input')], []],
    [[YES, prohibits('all')], []],
    [
      [permits('search'), YES],
      ['ai-input', 'search'],
    ],
    [
      [YES + PAY, prohibits('ai-train')],
      ['ai-index', 'search'],
    ],
    [
      [permits('all'), prohibits('ai-input') + permits('education', 'user')],
      ['ai-train', 'ai-index', 'search'],
    ],
  ])
    t.strictSame(
      USES.filter((use) => outcome(under(offers, { uses: [use] })) === GRANTED),
      granted,
      offers.join(' | ') || 'no terms',
    );
});

t.test('who and where the operator is', async (t) => {
  for (const [terms, operator, expected] of [
    [permits('education personal', 'user'), { user: ['non-commercial', 'education'] }, GRANTED],
    [permits('education', 'user'), { user: ['commercial'] }, PROHIBITED],
    [permits('education', 'user'), {}, PROHIBITED],
    [prohibits('commercial', 'user'), { user: ['personal'] }, GRANTED],
    [prohibits('commercial', 'user'), { user: ['education', 'commercial'] }, PROHIBITED],
    [prohibits('commercial', 'user'), {}, PROHIBITED],
    [permits('US,EU', 'geo'), { geo: 'FI' }, GRANTED],
    [permits('EU', 'geo'), { geo: 'NO' }, PROHIBITED],
    [permits('FI', 'geo'), { geo: 'EU' }, PROHIBITED],
    [permits('UK', 'geo'), { geo: 'GB' }, GRANTED],
    [prohibits('EU', 'geo'), { geo: 'FI' }, PROHIBITED],
    [prohibits('FI', 'geo'), { geo: 'EU' }, PROHIBITED],
    [prohibits('FI', 'geo'), { geo: 'SE' }, GRANTED],
    [prohibits('FI', 'geo'), {}, PROHIBITED],
  ])
    t.equal(
      outcome(under([YES + terms], { operator: { user: [], ...operator } })),
      expected,
      `${terms} for ${JSON.stringify(operator)}`,
    );
  t.match(under([permits('FI', 'geo')]).grounds.remedy, /operator\.geo/);
});

t.test('whatever is not plainly free has a price', async (t) => {
  for (const [payment, expected] of [
    ['<payment/>', GRANTED],
    ['<payment type="free"><amount currency="USD">0.00</amount></payment>', GRANTED],
    ['<payment type="attribution"/>', GRANTED],
    ['<payment type="free"><amount currency="USD">1</amount></payment>', PRICED],
    ['<payment><amount currency="USD">1</amount></payment>', PRICED],
    ['<payment>a pound</payment>', PRICED],
    [`${PAY}<payment type="free"/>`, PRICED],
    ...['purchase', 'contribution', 'inference', 'barter', 'Free'].map((type) => [
      `<payment type="${type}"/>`,
      PRICED,
    ]),
  ])
    t.equal(outcome(under([payment])), expected, payment);
});

t.test('a refusal gives the price and where to get a licence', async (t) => {
  const refusal = under([PAY.replace('</payment>', `<custom>${SITE}/buy</custom>$&`)]);
  t.equal(
    refusal.detail,
    "The site's licence, in its entry for /, grants ai-input only against payment of 0.02 EUR (crawl).",
  );
  t.strictSame(refusal.grounds.payment, {
    type: 'crawl',
    amount: '0.02',
    currency: 'EUR',
    url: `${SITE}/buy`,
  });
});

t.test('a licence server or encryption refuses even a free offer', async (t) => {
  for (const [attributes, inner, expected] of [
    [`server="${SITE}/olp"`, `<license>${YES}<payment type="free"/></license>`, PRICED],
    [`server="${SITE}/olp"`, '', PRICED],
    ['server="not a URL"', '<license/>', PRICED],
    ['encrypted="true"', '<license/>', PRICED],
    ['encrypted="false" server=""', '<license/>', GRANTED],
  ])
    t.equal(
      outcome(underText(`<content url="/" ${attributes}>${inner}</content>`)),
      expected,
      attributes + inner,
    );
  t.equal(underText(`<content url="/" server="${SITE}/olp"/>`).grounds.payment.url, `${SITE}/olp`);
});

t.test('a demand for retrieval reports is met, and any other refuses', async (t) => {
  const licenceUrl = `${SITE}/licence.xml`;
  const met = reporting({ privacy_level: 'minimal', delivery: 'batch', other: 1 });
  t.strictSame(under([met + met]).reports, [{ endpoint: ENDPOINT, licenceUrl }]);
  t.strictSame(under([reporting({}, `type="telemetry" profile="${SPUR}"`)]).reports, [
    { endpoint: undefined, licenceUrl },
  ]);
  t.match(under([met], { cannotReport: (endpoint) => `${endpoint} is off` }).detail, `: ${ENDPOINT} is off.`);
  for (const [demand, why] of [
    [reporting({ conformance_level: 'grounding' }), /grounding level/],
    [reporting({ conformance_level: undefined }), /no known conformance level/],
    [`<reporting type="telemetry" profile="${SPUR}">{</reporting>`, /no known conformance level/],
    [reporting({ privacy_level: 'full' }), /conversation/],
    [reporting({ delivery: 'post' }), /delivery/],
    [reporting({ content_id_scheme: 'doi' }), /identifier/],
    [reporting({}, 'type="telemetry" profile="urn:example"'), /profile/],
    [met + reporting({}, `type="audit" profile="${SPUR}"`), /type/],
    [reporting({}, `profile="${SPUR}"`), /type/],
    [[...'123456789'].map((id) => met.replace('/in', `/${id}`)).join(''), /more than 8 endpoints/],
  ])
    t.match(under([demand]), { code: 'licence-reporting', detail: why }, String(why));
});

t.test('of several offers, the lightest that can be met is taken, whatever their order', async (t) => {
  const credit = '<payment type="attribution"><standard>https://example.org/by/4.0/</standard></payment>';
  const unmet = [PAY, reporting({ conformance_level: 'citation' }), permits('education', 'user')];
  const url = `${SITE}/licence.xml`;
  for (const [offers, grant] of [
    [
      [...unmet, reporting()],
      { licences: [{ url, attribution: false }], reports: [{ endpoint: ENDPOINT, licenceUrl: url }] },
    ],
    [
      [...unmet, reporting(), credit],
      {
        licences: [{ url, attribution: true, standard: 'https://example.org/by/4.0/' }],
        standards: ['https://example.org/by/4.0/'],
        reports: [],
      },
    ],
    [[credit, ''], { licences: [{ url, attribution: false }], reports: [] }],
  ]) {
    for (const order of [offers, offers.toReversed()])
      t.strictSame(under(order), { ...grant, usedAccount: false, tokens: [] });
  }
  t.strictSame(
    [unmet, unmet.toReversed()].map((offers) => outcome(under(offers))),
    Array(2).fill('licence-reporting'),
  );
});
