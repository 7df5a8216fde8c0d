import { type ChildNode, type Element, isTag } from 'domhandler';
import { descendants, isUnseen, textOf } from './tree.js';

/** The cells of each row by column. A place that a cell only spans is empty. */
export type Grid = Map<Element, (Element | undefined)[]>;

const MAX_COLSPAN = 50;
const MAX_CELL_LENGTH = 1000;
/** These cannot be written on the one line that Markdown gives a row. */
const LAYOUT = /^(table|tr|pre|h[12]|i?frame|main|article|nav|footer)$/;

/** `undefined` for a table that only lays a page out. */
export function gridOf(table: Element): Grid | undefined {
  const grid: Grid = new Map();
  /** For each column, the first row that no earlier cell spans. */
  const freeFrom: number[] = [];
  const rows = descendants(table).filter(({ name }) => name === 'tr');
  for (const [index, row] of rows.entries()) {
    if (descendants(row).some(({ name }) => LAYOUT.test(name))) return undefined;
    // No cell spans past the end of its head or body.
    if (row.parent !== rows[index - 1]?.parent) freeFrom.fill(0);
    const places: (Element | undefined)[] = [];
    for (const cell of row.children) {
      if (!isCell(cell)) {
        // What is shown between the cells would have no place.
        if (isShown(cell)) return undefined;
        continue;
      }
      if (textOf(cell).length > MAX_CELL_LENGTH) return undefined;
      const { colspan = '', rowspan = '' } = cell.attribs;
      const width = Math.min(Math.max(parseInt(colspan) || 1, 1), MAX_COLSPAN);
      const height = rowspan === '0' ? Infinity : parseInt(rowspan) || 1;
      while ((freeFrom[places.length] ?? 0) > index) places.push(undefined);
      for (let column = 0; column < width; column++) {
        freeFrom[places.length] = index + height;
        places.push(column === 0 ? cell : undefined);
      }
    }
    if (places.length > 0) grid.set(row, places);
  }
  return freeFrom.length > 1 ? grid : undefined;
}

function isCell(node: ChildNode): node is Element & { name: 'td' | 'th' } {
  return isTag(node) && (node.name === 'td' || node.name === 'th');
}

function isShown(node: ChildNode): boolean {
  return isTag(node) ? !isUnseen(node) && node.attribs.type !== 'hidden' : textOf(node).trim() !== '';
}
