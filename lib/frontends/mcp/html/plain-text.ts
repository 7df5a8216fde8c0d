import { TagReader } from '../../../terms/page/tags.js';
import { BLOCKS, UNSEEN } from './tree.js';

const STRUCK = new Set(['s', 'del', 'strike']);

/** All the text of a page that is too large or too deep for a tree, in linear time. */
export function plainText(html: string): string {
  let text = '';
  let isUnseen = false;
  const onTag = (name: string): void => {
    if (STRUCK.has(name)) text += '~~';
    else if (name === 'td' || name === 'th' || name === 'option') text += ' ';
    else if (name === 'br' || name === 'title' || BLOCKS.has(name)) text += '\n';
  };
  new TagReader(['alt'], {
    onOpen(name, { alt }) {
      isUnseen = name !== 'title' && UNSEEN.has(name);
      onTag(name);
      if (alt) text += ` ${alt} `;
    },
    onClose(name) {
      isUnseen = false;
      onTag(name);
    },
    onText(part) {
      if (!isUnseen) text += part.replace(/\s+/g, ' ');
    },
    onDoctype() {},
    // The reader reports text only once a tag follows it.
  }).write(`${html}<br>`);
  return text.replace(/\s+/g, (gap) => (gap.includes('\n') ? '\n' : ' ')).trim();
}
