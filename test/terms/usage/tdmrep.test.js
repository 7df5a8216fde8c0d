import t from 'tap';
import { readingsOf } from '#lib/terms/path/readings.js';
import { needsTdmRep, parseTdmRep, tdmRepStatements } from '#lib/terms/usage/tdmrep.js';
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
    [file(['/open/', 2], ['/', 1]), '/open/a', false],
    [file(['/*.png$', '1']), '/a.png', true],
    [file(['essays/', 1]), '/essays/a', true],
    [file([`${SITE}/essays/`, 1]), '/essays/a', true],
    [file(['/essays/', 1]), '/a', false],
    ['{"location": "/", "tdm-reservation": 1}', '/a', true],
    ['[null, 7, {"location": 7}, {"location": "/", "tdm-reservation": 1}]', '/a', true],
    ...['', '<html>', 'null', '"/"', '{}'].map((text) => [text, '/a', false]),
  ])
    t.equal(ruledOut(at(path, text)), isReserved ? 'ai-index ai-train' : '', `${text} at ${path}`);
});

t.test('the file is needed only for mining', async (t) => {
  t.strictSame([['ai-input', 'search'], ['ai-input', 'ai-train'], ['ai-index']].map(needsTdmRep), [
    false,
    true,
    true,
  ]);
});
