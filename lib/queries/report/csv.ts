import { appendFileSync } from 'node:fs';
import { csvLine } from '../../refusal/escape.js';

export type Columns<Row> = Record<string, (row: Row) => string | number | undefined>;

const BUFFER_LENGTH = 1 << 16;
/** Without it, Excel does not read the file as UTF-8. */
const BYTE_ORDER_MARK = '\uFEFF';

export class CsvFile<Row> {
  readonly #cells: Columns<Row>[string][];
  #unwritten: string;

  constructor(
    private readonly path: string,
    columns: Columns<Row>,
  ) {
    this.#cells = Object.values(columns);
    this.#unwritten = `${BYTE_ORDER_MARK}${csvLine(Object.keys(columns))}\r\n`;
    this.flush();
  }

  add(row: Row): void {
    this.#unwritten += `${csvLine(this.#cells.map((cell) => String(cell(row) ?? '')))}\r\n`;
    if (this.#unwritten.length > BUFFER_LENGTH) this.flush();
  }

  flush(): void {
    appendFileSync(this.path, this.#unwritten);
    this.#unwritten = '';
  }
}
