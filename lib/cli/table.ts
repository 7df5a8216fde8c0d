import { forTerminal } from '../refusal/escape.js';

type TableRow = readonly (string | undefined)[];

/** Rows in aligned columns. */
export function table(rows: readonly TableRow[]): string {
  return tableLines(rows).join('\n');
}

export function tableLines(rows: readonly TableRow[]): string[] {
  const cells = rows.map((row) => row.map((cell = '') => forTerminal(cell)));
  const widths = cells[0]?.map((_, column) =>
    cells.reduce((most, row) => Math.max(most, row[column]?.length ?? 0), 0),
  );
  const line = (row: string[]): string =>
    row.map((cell, column) => cell.padEnd(widths?.[column] ?? 0)).join('  ');
  return cells.map((row) => line(row).trimEnd());
}
