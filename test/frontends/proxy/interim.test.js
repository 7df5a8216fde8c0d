import t from 'tap';
import { dial } from '../../support/client.js';
import { serve } from '../../support/commands.js';
import { startSite } from '../../support/site.js';

t.test('1xx responses reach the clients that can take them, and no others', async (t) => {
  const proxy = await serve(t);
  const site = await startSite(t, {
    '/hinted': ({ socket }, response) => {
      socket.write('HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 102 Processing\r\n\r\n');
      socket.write('HTTP/1.1 103 Hints\r\nLink : </a.css>\r\nSet-Cookie: a=b\r\nGoodguest-Id: 1\r\n\r\n');
      response.end('page');
    },
  });
  const VIA = 'Via: 1.1 goodguest\r\n\r\n';
  const relayed = `HTTP/1.1 102 Processing\r\n${VIA}HTTP/1.1 103 Early Hints\r\nLink: </a.css>\r\n${VIA}`;
  for (const [rest, expected] of [
    ['HTTP/1.1\r\nUser-Agent: curl/8.5.0', relayed],
    ['HTTP/1.1', relayed],
    ['HTTP/1.0\r\nUser-Agent: curl/8.5.0', ''],
    ['HTTP/1.1\r\nUser-Agent: python-requests/2.32', ''],
    ['HTTP/1.1\r\nAccept-Encoding: identity', ''],
  ]) {
    const heard = await dial(t, proxy.url).say(`GET ${site.url}/hinted ${rest}\r\n\r\n`, /page/);
    t.equal(heard.split('HTTP/1.1 200 ')[0], expected, rest);
  }
});
