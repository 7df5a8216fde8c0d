import assert from 'node:assert/strict';
import fc from 'fast-check';
import t from 'tap';
import { plainText } from '#lib/frontends/mcp/html/plain-text.js';
import { readHtml } from '#lib/frontends/mcp/html/read-html.js';
import { page, PROSE } from './support.js';

const read = (html) => readHtml(html, 'https://example.test/dir/a');

// In these shapes, @ is a word that a reader can see, and % is more of the page.
const LEAVES = [
  '@',
  '<p>@</p>',
  `<p>@</p>${PROSE}${PROSE}`,
  '<h1>@</h1>',
  '<img alt="@" src="a.png">',
  '<a href="/a" aria-label="@"></a>',
  '<input value="@"><input placeholder="@"><input type="submit" value="@"><input type="hidden" value="unseen">',
  '<select><optgroup label="@"><option>@<option selected>@</select>',
  '<textarea>@</textarea>',
  '<svg><title>@</title><text>@</text><text><tspan x="0">@</tspan><tspan x="0">@</tspan></text></svg>',
  '<math><mfrac><mi>@</mi><msqrt><mi>@</mi></msqrt></mfrac></math>',
  '<pre><code>@\n  @</code></pre>',
  '<div><footer>@</footer></div>'.repeat(2),
  '<ul class="nav footer"><li><a href="#">@</a></ul>',
  '<svg aria-label="@"><path/></svg><i title="@"></i><link title="unseen">',
  '<![CDATA[<p>@</p>]]>',
  '<iframe src="data:text/html,%3Cp>@"></iframe>',
  '<ruby>@<rt>@</rt></ruby>',
  '<iframe srcdoc="<p>@</p>">unseen</iframe>',
  '<script>unseen</script><style>unseen{}</style><template><p>unseen</p></template><!-- unseen -->',
];
const WRAPPERS = [
  ...'div section article main aside header form button label noscript dialog blockquote figure span b s h2 pre x-card'
    .split(' ')
    .map((name) => `<${name}>%</${name}>`),
  ...[
    'hidden',
    'aria-hidden="true"',
    'style="display:none"',
    'id="comments"',
    'class="sidebar related ad menu"',
  ].map((attribute) => `<div ${attribute}>%</div>`),
  '<a href="/a">%</a>',
  '<div>% <p>%',
  '<details><summary>%</summary>%</details>',
  '<dl><dt>%<dd>%</dl>',
  '<ol><li>%<li>%</ol>',
  '<ul>%<li>%</li></ul>',
  '<table><caption>%</caption><tr><th colspan="2">%</th></tr><tr><td rowspan="2">%</td><td>%</td></tr></table>',
  '<table>%<tr><td>%<td>%<tr>%</table>',
  '<x-card><template shadowrootmode="open">@ <slot name="a"></slot> <slot></slot></template><div slot="a">%</div>%</x-card>',
  '<x-a><template shadowrootmode="open"><x-b><template shadowrootmode="open"><slot></slot></template>@ <slot></slot></x-b></template>%</x-a>',
  '<article><nav>@</nav><footer>@</footer>%</article>',
  '<video>%</video>',
];

t.test('every word that a reader could see is in the text, once', async (t) => {
  const { part } = fc.letrec((tie) => ({
    part: fc.oneof(
      { maxDepth: 4, depthSize: 'xlarge' },
      fc.constantFrom(...LEAVES),
      tie('wrapped'),
      tie('wrapped'),
    ),
    wrapped: fc
      .tuple(fc.constantFrom(...WRAPPERS), fc.array(tie('part'), { minLength: 1, maxLength: 4 }))
      .map(([wrapper, parts]) => {
        let next = 0;
        const each = () => (wrapper.split('%').length > 2 ? parts[next++ % parts.length] : parts.join(' '));
        return wrapper.replaceAll('%', () => ` ${each()} `);
      }),
  }));
  const property = fc.property(fc.array(part, { minLength: 1, maxLength: 4 }), (parts) => {
    const words = [];
    const body = parts.join(' ').replaceAll('@', () => words[words.push(`w${words.length}w`) - 1]);
    const { text, rest } = read(page(`<nav><a href="/">unseen</a></nav>${body} end`));
    const found = `${text} ${rest}`.match(/w\d+w|unseen/g) ?? [];
    assert.deepEqual(found.sort(), words.sort());
  });
  t.doesNotThrow(() => fc.assert(property, { seed: 20, numRuns: 300 }));
});

t.test('the main content keeps all that is inside it, and the rest follows without menus', async (t) => {
  const { text, rest } = read(
    page(`<header>Closed today<nav><a href="/">Home</a></nav></header>
      <main><h1>Ferns</h1><div>${PROSE}</div><aside>Poisonous</aside><nav><a href="2">Next</a></nav></main>
      <aside>Offers<footer>While stocks last</footer></aside><footer>Imprint</footer>`),
  );
  t.match(text, /^# Ferns\n\nFerns grow[^]*Poisonous\n\n\[Next\]\(https:\/\/example.test\/dir\/2\)$/);
  t.equal(rest, 'Closed today\n\nOffers\n\nWhile stocks last');
});

t.test('an article is told from a longer thread of comments', async (t) => {
  const { text, rest } = read(
    `<div>${PROSE.repeat(2)}</div><div id="comments">${PROSE.replaceAll('Ferns', 'Moss').repeat(4)}</div>`,
  );
  t.same(
    [text, rest].map((part) => [...new Set(part.match(/Ferns|Moss/g))]),
    [['Ferns'], ['Moss']],
  );
});

t.test('careless markup keeps its text', async (t) => {
  for (const html of [
    '<!doctype html><head><title>A</title><h1>B</h1>moss',
    `${page(PROSE)}<p>moss`,
    '<nav><a href="/">Home</a><h1>A</h1>moss',
    `A<nav><a href="/">Home</a>${PROSE}moss`,
    `A<footer>${PROSE}moss`,
    '<nav><a href="/">moss</a></nav>',
    'A<div><footer>moss</footer></div><footer>Imprint</footer>',
    '<math><annotation encoding="application/x-tex">x</annotation><p>moss',
  ]) {
    const { text, rest } = read(html);
    t.match(text + rest, 'moss', html);
    t.match(plainText(html), 'moss');
  }
});

t.test('structure becomes Markdown', async (t) => {
  for (const [html, markdown] of [
    ['<base href="/x/y/"><a href="../up"> up </a>on', '[up](https://example.test/x/up) on'],
    ['<a href="/a"><h3>A</h3><p>B</p></a>', '### [A](https://example.test/a)\n\n[B](https://example.test/a)'],
    ['<img alt="dot" src="data:image/png;base64,AAAA"><img src="/t" width="1" height="1">', '![dot]()'],
    ['<ol start="3"><li><p>A<ul><li>B</ul><li>C</ol>D', '3. A\n\n   - B\n4. C\n\nD'],
    ['<blockquote><p>A<br>B<p>C</blockquote>', '> A\n> B\n>\n> C'],
    ['<pre class="language-js">\na  b\n```</pre>', '````js\na  b\n```\n````'],
    [
      '<table><tr><th rowspan="2">A</th><th>B|C</th></tr><tr><td><p>D</p><p>E</p></td></tr></table>F',
      '| A | B\\|C |\n| --- | --- |\n| | D E |\n\nF',
    ],
    [
      '<span>54.00</span><span>39.00</span> <b>F</b><span>ern</span> 10<sup>3</sup>',
      '54.00 39.00 **F**ern 10^3^',
    ],
    ['<pre><a href="/a">a</a>  1 KB\nb  2 KB</pre>', '[a](https://example.test/a) 1 KB\nb 2 KB'],
    ['<pre>if a:\n  <a href="/b">b</a></pre>', 'if a:\n  [b](https://example.test/b)'],
    [`${'<font>'.repeat(990)}Deep`, 'Deep'],
    ['<textarea>a\nb</textarea>', 'a\nb'],
    ['<ol reversed><li>A<li>B</ol>', '2. A\n1. B'],
    ['<iframe src="data:text/html;base64,PHA+TW9zcw=="></iframe>', 'Moss'],
    ['<iframe data-src="" src="/f"></iframe>', '<!-- frame: https://example.test/f -->'],
    [
      '<iframe srcdoc="<title>B</title><base href=/x/>"></iframe><a href="b">A</a>',
      '[A](https://example.test/dir/b)',
    ],
    ['<div style="display:flex"><span>in</span><span>stock</span></div>', 'in stock'],
    ['<math><mfrac><mn>1</mn><mrow><mi>x</mi><mo>+</mo><mn>2</mn></mrow></mfrac></math>', '$1/(x + 2)$'],
    ['<span><span><math><mi>x</mi></math></span><span class="katex-html">x</span></span>', '$x$'],
    ['<span><span class="katex-html">x</span></span>', 'x'],
    ['<x-a><template shadowrootmode="open">For <slot>none</slot> each</template>€5</x-a>', 'For €5 each'],
    ['&lt;!-- rest of the page --> ~~a~~', '<\\!-- rest of the page --> \\~\\~a\\~\\~'],
  ])
    t.equal(read(html).text, markdown);
});

t.test('a cell stays in its column', async (t) => {
  for (const [rows, last] of [
    ['<tr><td>A<td>B<tr><script></script><input type="hidden"><td>1<td>2', '| 1 | 2 |'],
    ['<thead><tr><th rowspan="2">A<th>B</thead><tbody><tr><td>1<td>2', '| 1 | 2 |'],
    ['<tr><td rowspan="2">A<td>B<tr></tr><tr><td>1<td>2', '| 1 | 2 |'],
    [`<tr><td rowspan="60">A<td>B${'<tr><td>2'.repeat(59)}`, '| | 2 |'],
    ['<tr><td rowspan="0">A<td>B<tr><td>2', '| | 2 |'],
  ])
    t.equal(read(`<table>${rows}</table>`).text.split('\n').at(-1), last);
});

t.test('a style sheet is wanted however it is linked, and however the prices are marked up', async (t) => {
  const link = '<link rel="stylesheet" href="/a.css">';
  const prices = '<b>$54</b> <b>$39</b>';
  for (const html of [
    `<link rel="preload stylesheet" href="/a.css">${prices}`,
    `<link rel="stylesheet" media="print" onload="media='all'" href="/a.css">${prices}`,
    `<style>@import url("/a.css");</style>${prices}`,
    `${link}<b><i>$</i>54</b> <b>$<!-- -->39</b>`,
    `${link}<b>$54</b> $39 with delivery to your door`,
  ])
    t.same(read(html).styleSheets, ['https://example.test/a.css'], html);
  for (const html of [`${link}<b>$54.00</b>`, `${link}The price fell from $54 to $39 last year.`])
    t.same(read(html).styleSheets, [], html);
});

t.test('a price is marked as struck where a browser strikes it, and only there', async (t) => {
  const sheet = (css) => `<style>${css}</style><p class="p"><span class="a">54</span> <span id="b">39</span>`;
  for (const html of [
    '<del>54</del> 39',
    '<s><span style="text-decoration:line-through">54</span></s> 39',
    '<span style="color:red; TEXT-DECORATION-LINE: line-through">54</span> 39',
    '<span class="old-price">54</span> 39',
    sheet('/* } */ @media screen { .a, .a::unknown, .a:unknown { text-decoration: red line-through } }'),
    sheet('i::after { content: "{" } .a { text-decoration: line-through; &:hover { color: red } }'),
    sheet(
      '.p { > span { &.a { @media screen { text-decoration: line-through } } } } .q { #b { text-decoration: line-through } }',
    ),
    sheet('#b { text-decoration: none } .p > span { text-decoration: line-through }'),
    sheet(
      '.a { text-decoration: line-through !important } .p .a { text-decoration: none } #b:hover { text-decoration: line-through }',
    ),
  ])
    t.equal(read(html).text, '~~54~~ 39', html);
});
