import t from 'tap';
import { HeaderList } from '#lib/http/headers.js';
import { hasCredentials, isSensitive, redactText, redactUrl } from '#lib/http/secrets.js';
import { parseTarget } from '#lib/http/target.js';

const SITE = 'https://site.test';
const list = (text) => text.trim().split(/\s+/);
const JWT = ['{"alg":"HS256"}', '{"sub":"ann"}', 'signed']
  .map((part) => Buffer.from(part).toString('base64url'))
  .join('.');

t.test('a parameter loses its value by its name, in any spelling', async (t) => {
  for (const name of list(`
    key api_key API-KEY apiKey apikey aPiKeY api.key api%5Fkey %61pi_key api+key key2 api_key[] wskey AWSAccessKeyId
    token access_token accessToken ACCESSTOKEN refresh_token X-Amz-Security-Token auth[token] auth%5Btoken%5D
    password user[password] passwd pwd pass pw client_secret clientsecret sig X-Amz-Signature X-Goog-Credential hmac
    auth Authorization jwt otp PHPSESSID session_id session sid code appid ticket SAMLResponse code_verifier
    pswd userpass creds authentication api_tokens tokens[] access_code reset_code verificationCode device_code ak sign`)) {
    t.equal(redactUrl(`${SITE}/p?page=2&${name}=hidden/+%3D=&q=a`), `${SITE}/p?page=2&${name}=REDACTED&q=a`);
  }
});

t.test('ordinary URLs stay byte for byte', async (t) => {
  for (const path of list(`
    /?page=2&keyword=abcdefghij&keywords=a&author=abcdefghij&authors=a&authority=a&monkey=a&turkey=a&tokenizer=bpe
    /?max_tokens=5&passage=a&compass=a&design=a&signal=a&secretary=a&sort_key=a&keyboard=a&assignee=a&side=abcdefghij
    /?code=US&country_code=abcdefghij&appid=730&sid=12&session=2024&token=&q=my+password+reset&cursor=eyJpZCI6MTIzfQ
    /sk-hynix-announces-a-new-memory-chip /task-0123456789abcdefghijklmn /token/reset-password-in-2024 /token/0x0123456789abcdef /@ann?to=a@site.test
    /caf%c3%a9%20%ff%?next=https%3a%2f%2fother.test%2f%3fpage%3d2 /?u=http://bot1:8080/ /a;v=2/b
    /?url=https://other.test&email=ann@site.test&cookie_consent=1&sign=leo&q=Basic+internationalisation`)) {
    t.equal(redactUrl(SITE + path), SITE + path);
  }
});

t.test('a secret is found wherever a URL can hold one', async (t) => {
  const nested = (url) => `/?next=${encodeURIComponent(url)}&page=2`;
  for (const path of [
    '/a;jsessionid=@@/b?page=2',
    '/?page=2;token=@@;q=a',
    '/#access_token=@@&state=a',
    '/?next=https://other.test/?token=@@&page=2',
    '/?next=https://@@@other.test/',
    '/go/https://other.test/%3Fkey%3D@@%26page%3D2',
    nested('https://other.test/?page=2&api_key=@@'),
    nested(nested('/?password=@@')),
    nested('{"apiKey":"@@","page":"2"}'),
    "/?q={'password':+'@@','page':'2'}",
  ]) {
    const filled = (value) => SITE + path.replace(/@@|%40%40|%2540%2540/, value);
    t.equal(redactUrl(filled('hidden:1')), filled('REDACTED'));
  }
  t.equal(redactUrl('/?password=a;b?c&q=1'), '/?password=REDACTED&q=1', 'a value ends only at a parameter');
  t.equal(redactUrl(nested('/?password=a b')), nested('/?password=REDACTED'));
  t.notMatch(redactUrl(Array.from({ length: 9 }).reduce(nested, '/?key=hidden')), 'hidden');
});

t.test('a token is found by its shape', async (t) => {
  const tail = 'aB3'.repeat(12);
  for (const token of [
    JWT,
    ...list('sk- sk-ant-api03- sk_live_ ghp_ github_pat_ glpat- xoxb- hf_ npm_ AIza ya29. bot42:').map(
      (prefix) => prefix + tail,
    ),
    `AKIA${'A1'.repeat(8)}`,
    `T0000000A/B0000000A/${tail}`,
  ]) {
    t.equal(redactUrl(`${SITE}/a/${token}/b?t=${token}&page=2`), `${SITE}/a/REDACTED/b?t=REDACTED&page=2`);
  }
  t.equal(redactUrl(`/v1/apiKey/${tail}/b`), '/v1/apiKey/REDACTED/b');
  t.equal(redactUrl(`/?t=${JWT.replaceAll('.', '%2E')}`), '/?t=REDACTED');
});

t.test('a sentence keeps its words', async (t) => {
  t.equal(redactText('It reads /a?key=hidden as key=value.'), 'It reads /a?key=REDACTED as key=value.');
});

t.test('every header may be a secret, unless it is known to be harmless', async (t) => {
  const request = (...headers) => ({ target: parseTarget(`${SITE}/`), headers: new HeaderList(headers) });
  for (const name of list(
    'Authorization Cookie X-Api-Key Private-Token X-User-Id X-Tenant Sec-WebSocket-Protocol',
  ))
    t.ok(isSensitive(request(name, 'a')), name);
  for (const name of list(
    'Accept Accept-Language User-Agent Referer Sec-Fetch-Mode Sec-CH-UA Proxy-Authorization npm-auth-type A-IM',
  ))
    t.notOk(isSensitive(request(name, 'a')), name);
  t.ok(isSensitive(request('Referer', `${SITE}/?token=a`)));
  t.ok(isSensitive({ ...request(), target: parseTarget(`${SITE}/?token=a`) }));
  t.ok(isSensitive({ ...request(), body: Buffer.from('a') }));
  t.strictSame(
    list('Authorization X-Api-Key Cookie X-User-Id Proxy-Authorization').map((name) =>
      hasCredentials(request(name, 'a')),
    ),
    [true, true, false, false, false],
  );
});
