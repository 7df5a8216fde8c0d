import t from 'tap';
import { AddressChecker } from '#lib/verifier/addresses.js';
import { parseIp, parseIpList, rangeOf } from '#lib/verifier/ip-list.js';

/** `records` maps a name to its answers, or to an error code. */
function checker(records, asked = []) {
  const answer = async (name) => {
    asked.push(name);
    const found = records[name] ?? 'ENOTFOUND';
    if (typeof found === 'string') throw Object.assign(new Error(found), { code: found });
    return found;
  };
  const dns = { resolvePtr: answer, resolve4: answer, resolve6: (name) => answer(`AAAA ${name}`) };
  const addresses = new AddressChecker({ lists: [], domains: [{ value: 'crawl.site.test' }], dns });
  return async (ip) => (await addresses.check(parseIp(ip), ''))[0];
}

t.test('an address is matched against a list in either format', async (t) => {
  const prefixes = [
    { ipv4Prefix: '192.0.2.0/25' },
    { ipv6Prefix: '2001:DB8:1::/48' },
    { ipv4Prefix: '198.51.100.7' },
  ];
  for (const text of [
    JSON.stringify({ creationTime: 'x', prefixes }),
    '# ours\r\n 192.0.2.0/25 \r\n\r\n2001:db8:1::/48 # v6\r\n198.51.100.7',
  ]) {
    for (const [ip, range] of [
      ['192.0.2.127', '192.0.2.0/25'],
      ['192.0.2.128', undefined],
      ['192.0.2.1:443', '192.0.2.0/25'],
      ['::ffff:192.0.2.1', '192.0.2.0/25'],
      ['[2001:db8:1:ffff::1]:443', '2001:db8:1::/48'],
      ['2001:db8:2::1', undefined],
      ['198.51.100.7', '198.51.100.7/32'],
    ]) {
      t.equal(rangeOf(parseIp(ip), parseIpList(text)), range, ip);
    }
  }
});

t.test('a faulty list or address is refused whole', async (t) => {
  for (const [text, message] of [
    ['', /lists no address/],
    ['{"prefixes":', /not valid JSON/],
    ['{"keys":[]}', /no "prefixes"/],
    ['{"prefixes":[{"ipPrefix":"192.0.2.0/24"}]}', /no ipv4Prefix or ipv6Prefix in entry 1/],
    ['192.0.2.0/33', /"192.0.2.0\/33"/],
    ['192.0.2.0/', /not an address/],
    ['010.0.2.0/24', /not an address/],
  ]) {
    t.match(parseIpList(text).message, message);
  }
  for (const text of ['1', '010.0.0.1', 'site.test', '192.0.2.1, 192.0.2.2'])
    t.equal(parseIp(text), undefined);
});

t.test('reverse DNS passes only when the name is in the domain and leads back', async (t) => {
  const pointer = '1.2.0.192.in-addr.arpa';
  const name = 'a.crawl.site.test';
  for (const [records, result, detail] of [
    [
      { [pointer]: ['other.test', 'A.Crawl.Site.test.'], [name]: ['192.0.2.9', '192.0.2.1'] },
      'pass',
      /resolves back/,
    ],
    [{ [pointer]: [name], [name]: ['192.0.2.9'] }, 'fail', /does not resolve back/],
    [{ [pointer]: [name] }, 'fail', /does not resolve back/],
    [{ [pointer]: ['notcrawl.site.test'], 'notcrawl.site.test': ['192.0.2.1'] }, 'fail', /is not in/],
    [{ [pointer]: [`${name}.other.test`], [`${name}.other.test`]: ['192.0.2.1'] }, 'fail', /is not in/],
    [{}, 'fail', /has no name/],
    [{ [pointer]: 'ETIMEOUT' }, 'unknown', /ETIMEOUT/],
    [{ [pointer]: [name], [name]: 'ESERVFAIL' }, 'unknown', /ESERVFAIL/],
  ]) {
    t.match(await checker(records)('192.0.2.1'), { check: 'rdns', result, detail });
  }
});

t.test('an IPv6 address is confirmed in any spelling, and looked up once', async (t) => {
  const pointer = `a.${'0.'.repeat(23)}8.b.d.0.1.0.0.2.ip6.arpa`;
  const asked = [];
  const check = checker({ [pointer]: ['crawl.site.test'], 'AAAA crawl.site.test': ['2001:db8:0::A'] }, asked);
  for (const ip of ['2001:db8::a', '2001:0DB8::000a']) {
    t.match(await check(ip), { result: 'pass', agent: 'crawl.site.test' });
  }
  t.equal(asked.length, 2);
});
