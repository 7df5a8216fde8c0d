import { deflateSync } from 'node:zlib';
import { Spool } from '#lib/frontends/mcp/spool.js';

const HELVETICA = '<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>';

export const PROSE =
  '<p>Ferns grow in shade, by spores, on damp stone, and they need little else.</p>'.repeat(12);

export const page = (body, head = '') =>
  `<!doctype html><html><head><title>Ferns</title>${head}</head><body>${body}</body></html>`;

export const typed = (type, body, headers) => ({ headers: { 'content-type': type, ...headers }, body });

/** The site's part of a result of `fetch`, and all the rest. */
export function partsOf(result) {
  const [, notes = result, , text] = /^([^]*?)\n\n<(site-text-\w+)>\n([^]*)\n<\/\2>$/.exec(result) ?? [];
  return { notes, text };
}

/** A body that is ready to be converted. */
export async function spoolOf(bytes) {
  const spool = new Spool();
  await spool.append(Buffer.from(bytes));
  return spool;
}

/**
 * A PDF of one page, whose content stream is `stream`, deflated `times` times. `objects` are numbered from 5, and
 * the first is the font F. `entries` are added to the page.
 */
export function pdf(stream, { times = 1, objects = [HELVETICA], entries = '' } = {}) {
  let data = Buffer.from(stream);
  for (let count = 0; count < times; count++) data = deflateSync(data, { level: 1 });
  const body = [
    '<</Type/Catalog/Pages 2 0 R>>',
    '<</Type/Pages/Kids[3 0 R]/Count 1>>',
    `<</Type/Page/Parent 2 0 R/MediaBox[0 0 600 800]/Contents 4 0 R/Resources<</Font<</F 5 0 R>>>>${entries}>>`,
    `<</Length ${data.length}/Filter[${'/FlateDecode'.repeat(times)}]>>\nstream\n${data.toString('latin1')}\nendstream`,
    ...objects,
  ].map((object, index) => `${index + 1} 0 obj\n${object}\nendobj\n`);
  return Buffer.from(`%PDF-1.4\n${body.join('')}trailer\n<</Root 1 0 R>>\n%%EOF\n`, 'latin1');
}
