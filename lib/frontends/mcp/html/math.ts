import { type ChildNode, type Element, isTag } from 'domhandler';
import { descendants, textOf } from './tree.js';

/** What stands between the parts of an element, so that a half does not read as twelve. */
const OPERATORS = new Map([
  ['mfrac', ['/']],
  ['msup', ['^']],
  ['mover', ['^']],
  ['msub', ['_']],
  ['munder', ['_']],
  ['msubsup', ['_', '^']],
  ['munderover', ['_', '^']],
  ['mroot', ['^1/']],
]);

/** MathML on one line: its own TeX if it has any, and otherwise its symbols in order. */
export function formulaOf(math: Element): string {
  const tex = descendants(math).find(({ attribs }) => attribs.encoding === 'application/x-tex');
  return (tex ? textOf(tex) : linear(math)).replace(/\s+/g, ' ').trim();
}

function linear(node: ChildNode): string {
  if (!isTag(node)) return textOf(node).trim();
  if (node.name.startsWith('annotation')) return '';
  const parts = node.children.map(linear).filter(Boolean);
  const operators = OPERATORS.get(node.name);
  if (operators) return parts.map((part, index) => (operators[index - 1] ?? ' ') + grouped(part)).join('');
  if (node.name === 'msqrt') return `√${grouped(parts.join(' '))}`;
  if (node.name === 'mfenced') return `(${parts.join(', ')})`;
  return parts.join(node.name === 'mtable' ? '; ' : node.name === 'mtr' ? ', ' : ' ');
}

function grouped(part: string): string {
  return /^([\p{L}\p{N}.]+|.)$/u.test(part.trim()) ? part.trim() : `(${part.trim()})`;
}
