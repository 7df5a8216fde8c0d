import { createSocket } from 'node:dgram';
import { once } from 'node:events';

const PTR = 12;

/** A loopback DNS server (RFC 1035). `records` maps a name to one IPv4 address or, for a pointer, one name. */
export async function startDns(t, records) {
  const socket = createSocket('udp4').on('message', (query, { port, address }) => {
    const labels = [];
    let at = 12;
    for (; query[at]; at += query[at] + 1) labels.push(query.toString('latin1', at + 1, at + 1 + query[at]));
    const type = query.readUInt16BE(at + 1);
    const value = records[labels.join('.').toLowerCase()];
    const head = [query[0], query[1], 0x81, value ? 0x80 : 0x83, 0, 1, 0, value ? 1 : 0, 0, 0, 0, 0];
    const answer = value ? record(type, value.split('.')) : [];
    socket.send(Buffer.from([...head, ...query.subarray(12, at + 5), ...answer]), port, address);
  });
  await once(socket.bind(0, '127.0.0.1'), 'listening');
  t.teardown(() => socket.close());
  return `127.0.0.1:${socket.address().port}`;
}

function record(type, parts) {
  const data =
    type === PTR ? [...parts.flatMap((part) => [part.length, ...Buffer.from(part)]), 0] : parts.map(Number);
  return [0xc0, 12, 0, type, 0, 1, 0, 0, 0, 60, 0, data.length, ...data];
}
