import { type Element, isTag } from 'domhandler';
import { descendants, textOf } from './tree.js';

/** The cells of each row by column. A place that a cell only spans is empty. */
export type Grid = Map<Element, (Element | undefined)[]>;

const MAX_SPAN = 50;
const MAX_CELL_LENGTH = 1000;
/** These cannot be written on the one line that Markdown gives a row. */
const LAYOUT = /^(table|tr|pre|h[12]|i?frame|main|article|nav|footer)$/;

/** `undefined` for a table that only lays a page out. */
export function gridOf(table: Element): Grid | undefined {
  const grid: Grid = new Map();
  /** For each column, the first row that no earlier cell spans. */
  const freeFrom: number[] = [];
  for (const row of descendants(table).filter(({ name }) => name === 'tr')) {
    if (descendants(row).some(({ name }) => LAYOUT.test(name))) return undefined;
    const places: (Element | undefined)[] = [];
    // Text between the cells would have no place.
    if (row.children.some((child) => !isTag(child) && textOf(child).trim())) return undefined;
    for (const cell of row.children.filter(isTag)) {
      if (textOf(cell).length > MAX_CELL_LENGTH) return undefined;
      while ((freeFrom[places.length] ?? 0) > grid.size) places.push(undefined);
      for (let column = 0; column < spanOf(cell.attribs.colspan); column++) {
        freeFrom[places.length] = grid.size + spanOf(cell.attribs.rowspan);
        places.push(column === 0 ? cell : undefined);
      }
    }
    if (places.length > 0) grid.set(row, places);
  }
  return freeFrom.length > 1 ? grid : undefined;
}

function spanOf(attribute = ''): number {
  return Math.min(Math.max(parseInt(attribute) || 1, 1), MAX_SPAN);
}
