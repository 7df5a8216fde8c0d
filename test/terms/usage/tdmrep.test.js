import t from 'tap';
import { readingsOf } from '#lib/terms/path/readings.js';
import { involvesMining, parseTdmRep, tdmRepStatements } from '#lib/terms/usage/tdmrep.js';
import { budget, ruledOut, SITE } from '../support.js';

const source = { url: `${SITE}/.well-known/tdmrep.json` };
const at = (path, text) => tdmRepStatements(parseTdmRep(text), readingsOf(path), source, budget());
const file = (...rules) =>
  JSON.stringify(rules.map(([location, value]) => ({ location, 'tdm-reservation': value })));

t.test('the first rule that matches decides, on every reading', async (t) => {
  for (const [text, path, isReserved] of [
    [file(['/', 1], ['/open/', 0]), '/open/a', true],
    [file(['/open/', 0], ['/', 1]), '/open/a', false],
    [file(['/open/', 0], ['/', 1]), '/open/..;/a', true],
    [file(['/open/', 'false'], ['/', true]), '/open/a', false],
    [file(['/open/', 'false'], ['/', true]), '/a', true],
    [file([['/b', './a'], 'Yes']), '/a', true],
    [file(['example.com/essays/', 1]), '/essays/a', true],
    ['{"rules": [{"Location": "/a", "tdm_reservation": 1}]}', '/a', true],
    ['[{"location": "/a", "tdmReservation": 1}]', '/a', true],
    ['{"tdm-reservation": 1, "tdm-policy": "/policy"}', '/a', true],
    [file(['/*.png$', '1']), '/a.png', true],
    [file(['/cafe\u0301/', 1]), '/caf%C3%A9/a', true],
    [file(['essays/', 1]), '/essays/a', true],
    [file([`${SITE}/essays/`, 1]), '/essays/a', true],
    [file(['/essays/', 1]), '/a', false],
    ['{"location": "/", "tdm-reservation": 1}', '/a', true],
    ['[null, 7, {"location": 7}, {"location": "/", "tdm-reservation": 1}]', '/a', true],
    ...['', '<html>', 'null', '"/"', '{}'].map((text) => [text, '/a', false]),
  ])
    t.equal(ruledOut(at(path, text)), isReserved ? 'ai-index ai-train' : '', `${text} at ${path}`);
});

t.test('a file that speaks of a reservation is never taken for silence', async (t) => {
  for (const [text, cause] of [
    ['[{"location": "/", "tdm-reservation": 1},]', /not valid JSON/],
    ["[{location: '/', 'tdm-reservation': 1}]", /not valid JSON/],
    ['[{"location": "/open", "tdm-reservation": 0}, {"loc', /not valid JSON/],
    [`<b>Warning</b>${file(['/', 1])}`, /not valid JSON/],
    [[...file(['/', 1])].join('\0'), /not valid JSON/],
    [JSON.stringify(file(['/', 1])), /no rule/],
    [file(['/', 2]), /neither 0 nor 1/],
    [file(['/', null]), /neither 0 nor 1/],
    ['[{"path": "/a", "tdm-reservation": 1}]', /no path/],
    ['{"/a": {"tdm-reservation": 1}}', /no path/],
    ['[{"location": "/", "tdm-policy": "/policy"}]', /no tdm-reservation/],
    ['[{"location": "/a", "tdm-reservation": 1, "location": "/b", "tdm-reservation": 0}]', /repeats a key/],
  ])
    t.match(parseTdmRep(text).unreadable, cause, text);
});

t.test('a file that reserves nothing is not unreadable', async (t) => {
  for (const text of [
    '[]',
    '[{"location": "/", "tdm-reservation": 0},]',
    '{"error": "Not found", "location": "/.well-known/tdmrep.json", "note": "All rights reserved"}',
    '<html><meta name="tdm-reservation" content="0">',
    'Cannot GET /.well-known/tdmrep.json',
  ])
    t.strictSame([parseTdmRep(text).unreadable, at('/a', text)], [undefined, []], text);
});

t.test('the file is needed only for mining', async (t) => {
  t.strictSame([['ai-input', 'search'], ['ai-input', 'ai-train'], ['ai-index']].map(involvesMining), [
    false,
    true,
    true,
  ]);
});
