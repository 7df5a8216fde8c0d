import t from 'tap';
import { isLocalName, isPrivateAddress } from '#lib/http/address.js';

// Nothing here opens a connection or looks a name up.
const list = (text) => text.trim().split(/\s+/);

t.test('addresses that are not globally reachable are private, to the edge of each range', async (t) => {
  for (const address of list(`
    0.0.0.0 0.255.255.255 10.0.0.0 10.255.255.255 100.64.0.0 100.127.255.255 127.0.0.1 127.255.255.255
    169.254.0.1 169.254.169.254 172.16.0.0 172.31.255.255 192.0.0.170 192.0.2.1 192.168.0.0 192.168.255.255
    198.18.0.0 198.19.255.255 198.51.100.7 203.0.113.7 224.0.0.1 239.255.255.255 240.0.0.1 255.255.255.255
    :: ::1 fc00::1 fdff::1 fe80::1 fe80::1%eth0 fec0::1 ff02::1 2001:db8::1 2001::1 3fff::1 100::1 64:ff9b:1::1
    ::ffff:10.0.0.1 ::ffff:7f00:1 ::a00:1 64:ff9b::a9fe:a9fe 2002:c0a8:101::1 ::ffff:0:a00:1`)) {
    t.ok(isPrivateAddress(address), address);
  }
  for (const address of list(`
    1.0.0.0 9.255.255.255 11.0.0.0 100.63.255.255 100.128.0.0 126.255.255.255 128.0.0.0 169.253.255.255
    172.15.255.255 172.32.0.0 192.0.1.0 192.167.255.255 198.17.255.255 198.20.0.0 223.255.255.255
    2001:4860::1 2606:4700::1 2a00::1 ::ffff:11.0.0.1 64:ff9b::b00:1 2002:b00:1::1`)) {
    t.notOk(isPrivateAddress(address), address);
  }
});

t.test('local names', async (t) => {
  t.same(list('localhost a.localhost printer.local db.internal').filter(isLocalName).length, 4);
  t.same(list('localhost.example.com mylocalhost local.example internal.example').filter(isLocalName), []);
});
