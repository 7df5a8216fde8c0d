import { hash } from 'node:crypto';
import { mkdirSync, writeFileSync } from 'node:fs';
import { gzipSync } from 'node:zlib';
import t from 'tap';
import { newSegmentPath } from '#lib/history/files.js';
import { folder } from '../support/files.js';
import { idsIn, leaveSegment, lineOf, recordsIn } from './support.js';

const linesOf = (name) => [1, 2, 3, 4].map((n) => lineOf(name + n, { nonce: hash('md5', name + n) }));
const lines = ['a', 'b', 'c'].map(linesOf);
const [first, middle, last] = lines.map((member) => gzipSync(member.join('')));
const path = folder();
const file = newSegmentPath(path, Date.now());

function read(...pieces) {
  writeFileSync(file, Buffer.concat(pieces));
  const damage = [];
  const records = recordsIn(path, (message) => damage.push(message));
  return { records, ids: records.map(({ id }) => id).join(''), isReported: damage.length === 1 };
}

t.test('whatever follows the last record hides nothing, and is reported', async (t) => {
  const tails = [
    Buffer.alloc(99),
    Buffer.from('rubbish'),
    Buffer.from('1f8b0800deadbeef0003ffff', 'hex'),
    last.subarray(0, 1),
  ];
  for (const tail of tails) t.has(read(first, tail), { ids: 'a1a2a3a4', isReported: true });
  t.has(read(first, last), { ids: 'a1a2a3a4c1c2c3c4', isReported: false });
});

t.test('the whole lines of a member that is cut short, or whose end is overwritten, are read', async (t) => {
  t.has(read(first, last.subarray(0, -20)), { ids: 'a1a2a3a4c1c2c3', isReported: true });
  const { ids, records } = read(first, last.subarray(0, -8), Buffer.alloc(8, 0xff));
  t.same([ids, records[3].damaged, records[4].damaged], ['a1a2a3a4c1c2c3c4', undefined, true]);
});

t.test('damage at any byte spares the other members, and no altered record passes for sound', async (t) => {
  const written = new Set(lines.flat().map((line) => line.trim()));
  const faults = [];
  // Bytes 4 to 9 of a header carry nothing.
  for (const at of [...middle.keys()].filter((at) => at < 3 || at > 9)) {
    const flipped = Buffer.from(middle);
    flipped[at] ^= 0x55;
    for (const member of [flipped, middle.subarray(0, at || 1)]) {
      const { records, ids, isReported } = read(first, member, last);
      const isHonest = records.every((record) => record.damaged || written.has(JSON.stringify(record)));
      if (!(isHonest && isReported && /^a1a2a3a4.*c1c2c3c4$/.test(ids))) faults.push({ at, ids, isReported });
    }
  }
  t.same(faults, []);
});

t.test('a file that cannot be read is named, and the others are searched', async (t) => {
  const [history, damage] = [folder(), []];
  mkdirSync(newSegmentPath(history, 0));
  leaveSegment(history, 'kept');
  t.same(
    idsIn(history, (message) => damage.push(message)),
    ['kept'],
  );
  t.match(damage, [/1970.*cannot be read/]);
});
