/** Keeps text from a site or a user from acting as terminal codes, or reordering a line. */
export function forTerminal(text: string): string {
  return text.replace(/[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu, (code) => `\\u{${code.codePointAt(0)?.toString(16)}}`);
}

/** Keeps text from a site or a user from acting as markup, in an element or a quoted attribute. */
export function forHtml(text: string): string {
  return text.replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`);
}

/** A line of RFC 4180, in which text from a site or a user cannot act as a formula. */
export function csvLine(cells: readonly string[]): string {
  return cells.map(forCsv).join(',');
}

/** Printable ASCII but for the quote, the comma and the semicolon, and with no formula's first character. */
const PLAIN_CELL = /^(?![ =+@-])[ !#-+\--:<-~]*$/;

function forCsv(text: string): string {
  if (text === '' || PLAIN_CELL.test(text)) return text;
  // Where the decimal mark is a comma, spreadsheets start a new cell at each semicolon.
  const cell = forTerminal(text).replace(/(^|;)(?=[\s"]*[=+@-])/g, "$1'");
  return /[",;]/.test(cell) ? `"${cell.replaceAll('"', '""')}"` : cell;
}
