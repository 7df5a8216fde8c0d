import t from 'tap';
import { readSavedFile } from '#lib/verifier/saved/file.js';
import { folder, save } from '../../support/files.js';

const HEAD = 'GET /a?b HTTP/1.1\nHost: site.test:8443\nSignature-Input: a=(), b=()\n';
const HEADERS = { Host: 'site.test:8443', 'Signature-Input': 'a=(), b=()' };
const TIME = 1_800_000_000;

const read = (content, name = 'saved') => readSavedFile(save(name, content));

function essentials({ request: { method, authority, target, fields }, at, ip }) {
  return [method, authority, target, fields.get('signature-input'), at, ip?.toString()];
}

t.test('one request reads alike however it was saved', async (t) => {
  const flat = { method: 'GET', url: '/a?b', ...HEADERS };
  for (const content of [
    HEAD,
    `\uFEFF\r\n${HEAD.replaceAll('\n', '  \r\n')}\r\nthe body`,
    Buffer.from(`\uFEFF${HEAD}`, 'utf16le'),
    HEAD.replace(/^/gm, '    '),
    HEAD.replace(', ', ',\n\t'),
    HEAD.replace(', ', '\nSIGNATURE-INPUT:'),
    HEAD.replace(' /a', ' https://site.test:8443/a'),
    ':method: GET\n:path: /a?b\n:authority: site.test:8443\nsignature-input: a=(), b=()',
    flat,
    `\uFEFF${JSON.stringify(flat, null, 2).replaceAll('\n', '\r\n')}`,
    { method: 'GET', url: '/a?b', headers: { ...HEADERS, 'Signature-Input': ['a=()', 'b=()'] } },
  ]) {
    const expected = ['GET', 'site.test:8443', '/a?b', 'a=(), b=()', undefined, undefined];
    t.strictSame(essentials((await read(content)).single), expected);
  }
});

t.test("lines of a log read alike, in our shape, in nginx's and in Caddy's", async (t) => {
  const ours = { ip: '192.0.2.1', method: 'GET', url: '/a?b', headers: HEADERS };
  const records = [
    ...[TIME, TIME * 1000, `${TIME}.000`, '2027-01-15T08:00:00Z', '2027-01-15 09:00:00+0100'].map((time) => ({
      ...ours,
      time,
    })),
    {
      time_iso8601: '2027-01-15T03:00:00-05:00',
      remote_addr: '192.0.2.1',
      request_method: 'GET',
      uri: '/a',
      request_uri: '/a?b',
      http_host: 'site.test:8443',
      host: 'site.test',
      http_signature_input: 'a=(), b=()',
    },
    {
      ts: TIME,
      request: {
        remote_ip: '192.0.2.1',
        method: 'GET',
        host: 'site.test:8443',
        uri: '/a?b',
        headers: { 'Signature-Input': ['a=(), b=()'] },
      },
    },
  ];
  const expected = records.map(() => ['GET', 'site.test:8443', '/a?b', 'a=(), b=()', TIME, '192.0.2.1']);
  for (const content of [records.map((record) => JSON.stringify(record)).join('\r\n\r\n'), records]) {
    t.strictSame(
      [...(await read(content)).log].map(({ saved }) => essentials(saved)),
      expected,
    );
  }
});

t.test('under "headers", no header can pose as the time, the address or the URL', async (t) => {
  const { single } = await read({
    headers: { ...HEADERS, Time: '1', IP: '192.0.2.1', URL: 'https://other.test/' },
  });
  t.strictSame(essentials(single), [
    undefined,
    'site.test:8443',
    undefined,
    'a=(), b=()',
    undefined,
    undefined,
  ]);
});

t.test('a bad line of a log is reported by its number, and the rest are read', async (t) => {
  const { log } = await read('st"}\n{}\n\n[]\n{"time":"2027-01-15 08:00:00"}\n{"headers":"x"}\n');
  t.match(
    [...log].map(({ line, saved }) => `${line} ${saved.message ?? 'read'}`),
    [
      '1 is not a JSON object',
      '2 read',
      '4 is not a JSON object',
      /^5 has the time "2027-01-15 08:00:00"; give .* its zone/,
      '6 has "headers" that are not a JSON object',
    ],
  );
  for (const text of ['{}', '[\n{}\n]']) t.equal([...(await read(text, 'one.jsonl')).log].length, 1);
});

t.test('a file that holds no request is refused with the cause', async (t) => {
  for (const [content, message] of [
    [' \n', /is empty/],
    ['{\n"Host": "site.test",\n}', /not valid JSON: .*position 23/],
    [{ req: { headers: HEADERS } }, /signature under "req"; put the headers under "headers"/],
    [{ request_headers: [{ name: 'Signature-Input', value: 'a=()' }] }, /under "request_headers"/],
    ['"text"', /not a JSON object/],
    [`${HEAD}no colon here`, /line 4 is not "Name: value"/],
    [HEAD.replaceAll('\n', '\n\n'), /headers after the blank line 2/],
  ]) {
    await t.rejects(read(content), { name: 'UsageError', message });
  }
  await t.rejects(readSavedFile(folder()), { name: 'UsageError', message: /Cannot read/ });
});

t.test('a deeply nested member does no harm', async (t) => {
  t.ok((await read(`{"body":${'['.repeat(100_000)}${']'.repeat(100_000)}}`)).single);
});
