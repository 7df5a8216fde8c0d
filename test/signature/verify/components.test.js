import { parseList } from 'structured-headers';
import t from 'tap';
import { rebuildComponents } from '#lib/signature/verify/components.js';
import { requestMessage } from '#lib/signature/verify/message.js';

const REQUEST = {
  method: 'POST',
  url: '/a/../%7Eb?q=two+words&caf%c3%a9=%0a~&empty=&twice=1&twice=2',
  headers: {
    HOST: 'WWW.Site.test:443',
    Accept: [' text/html ', '*/*'],
    Priority: 'u=1,   i,  l=(a   "b");x',
    Empty: '',
    Latin: 'caf\xe9',
    Broken: 'one\n"@authority": other.test',
  },
};

function valueOf(identifiers, request = REQUEST) {
  const components = rebuildComponents(parseList(`(${identifiers})`)[0][0], requestMessage(request));
  return components.detail ?? components[0][1];
}

t.test('each component has the value that RFC 9421 gives it', async (t) => {
  for (const [identifier, value] of [
    ['"@method"', 'POST'],
    ['"@scheme"', 'https'],
    ['"@authority"', 'www.site.test'],
    ['"@target-uri"', `https://www.site.test${REQUEST.url}`],
    ['"@request-target"', REQUEST.url],
    ['"@path"', '/a/../%7Eb'],
    ['"@query"', '?q=two+words&caf%c3%a9=%0a~&empty=&twice=1&twice=2'],
    ['"@query-param";name="q"', 'two%20words'],
    ['"@query-param";name="caf%C3%A9"', '%0A%7E'],
    ['"@query-param";name="empty"', ''],
    ['"accept"', 'text/html, */*'],
    ['"empty"', ''],
    ['"accept";bs', ':dGV4dC9odG1s:, :Ki8q:'],
    ['"latin";bs', ':Y2Fm6Q==:'],
    ['"priority"', 'u=1,   i,  l=(a   "b");x'],
    ['"priority";sf', 'u=1, i, l=(a "b");x'],
    ['"priority";key="u"', '1'],
    ['"priority";key="i"', '?1'],
    ['"priority";key="l"', '(a "b");x'],
  ]) {
    t.equal(valueOf(identifier), value, identifier);
  }
});

t.test('the authority keeps a port only where it is not the default', async (t) => {
  for (const [request, authority] of [
    [{ headers: { host: 'site.test:8443' } }, 'site.test:8443'],
    [{ headers: { host: 'site.test:80' } }, 'site.test'],
    [{ headers: { host: '[::1]:443' } }, '[::1]'],
    [{ headers: { ':authority': 'site.test:443', ':scheme': 'http' } }, 'site.test:443'],
    [{ headers: { host: 'inner.test' }, url: 'HTTPS://Site.test:80' }, 'site.test:80'],
  ]) {
    t.equal(valueOf('"@authority"', request), authority);
  }
});

t.test('a URL with no path or query has the least of each', async (t) => {
  const request = { headers: {}, url: 'http://site.test' };
  const values = ['"@path"', '"@query"', '"@target-uri"'].map((identifier) => valueOf(identifier, request));
  t.strictSame(values, ['/', '?', 'http://site.test/']);
});

t.test('what cannot be rebuilt is named, with the reason', async (t) => {
  const many = Array.from({ length: 33 }, (_, index) => `"x${index}"`).join(' ');
  for (const [identifiers, reason, request] of [
    ['"absent"', /"absent": that header is missing/],
    ['"accept" "accept"', /listed twice/],
    ['"Accept"', /lower case/],
    ['accept', /quoted string/],
    ['"latin"', /not plain ASCII/],
    ['"broken"', /not plain ASCII/],
    ['"accept";tr', /parameter tr is not supported/],
    ['"accept";bs;sf', /bs cannot go with/],
    ['"accept";key="a"', /not a dictionary/],
    ['"priority";key="z"', /no such member/],
    ['"@authority";req', /only a signature on a response/],
    ['"@status"', /no such component/],
    ['"@signature-params"', /no such component/],
    ['"@query-param";name="twice"', /repeats/],
    ['"@query-param";name="z"', /no such parameter/],
    ['"@method"', /method was not given/, { headers: {} }],
    ['"@path"', /URL was not given/, { headers: {} }],
    ['"@authority"', /no Host/, { headers: {} }],
    [many, /more than 32 components/],
  ]) {
    t.match(valueOf(identifiers, request), reason);
  }
});
