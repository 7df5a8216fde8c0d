import t from 'tap';
import { lineMatcher } from '#lib/history/query.js';
import { redactSearch } from '#lib/history/text-search.js';
import { recordWith } from '../support/admin.js';
import { goodguest } from '../support/commands.js';
import { save } from '../support/files.js';

const ID = '0b9c403e-7d1a-4f6b-9a55-2f1e8c3d4a01';
const [NONCE, KEY] = ['q7+Zr/0aPk403Xw==', 't_7L0vcsdop8Rj5PiqXKhI8'];
const lines = Object.entries({
  signed: { id: ID, nonce: NONCE, keyId: KEY, label: 'Night job' },
  cafe: { url: 'https://xn--bcher-kva.test/Caf%C3%A9%20noir?key=REDACTED&n=14031' },
  ruled: { url: 'http://b.test:81/x', code: 'robots-disallow', rule: { text: 'Disallow: /*.pdf$' } },
  tunnel: { url: 'https://b.test', method: 'CONNECT', code: 'tunnel-refused', status: 405 },
  linking: { url: 'https://c.test/100%?to=https://b.test/' },
  probe: { probe: 'robots', nonce: 'probe-nonce', keyId: KEY },
}).map(([name, fields]) => JSON.stringify(recordWith({ name, ...fields })));

t.test('what a person would type or paste finds its records, and no others', async (t) => {
  for (const [names, texts] of Object.entries({
    signed: [
      NONCE,
      `"${NONCE}"`,
      KEY,
      `keyid=\\"${KEY}\\"`,
      `"${ID}",`,
      `“${ID.toUpperCase()}”`,
      '0b9c403e',
      'night JOB',
      `Signature-Input: sig1=("@authority");keyid="other";nonce="${NONCE}"`,
    ],
    cafe: [
      'Café',
      'CAFE\u0301 noir',
      'caf%c3%a9',
      'bücher.test',
      'site:Bücher.test',
      'http://bücher.test/Café%20noir?key=hidden&n=14031#top',
    ],
    ruled: ['403', '403 refused', 'Disallow: /*.pdf$', 'site:b.test:81'],
    tunnel: ['site:b.test', 'CONNECT https://b.test/'],
    linking: ['100%'],
    probe: ['probe-nonce'],
    '': ['nothing', 'site:test', '404', 'café 403'],
  })) {
    for (const text of texts) {
      const found = lineMatcher({ text: redactSearch(text) })(lines);
      t.equal(found.map(({ record }) => record.name).join(), names, text);
    }
  }
});

t.test('log has the same search', async (t) => {
  const file = save('audit.jsonl', lines.join('\n'));
  const { stdout } = await goodguest(['log', file, '--json', '--text', 'night job', '--key', `"${KEY}"`]);
  t.equal(stdout, `${lines[0]}\n`);
});
