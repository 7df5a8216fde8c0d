import { fileURLToPath } from 'node:url';
import { getDocumentProxy, getResolvedPDFJS } from 'unpdf';

export interface PdfReading {
  readonly text: string;
  readonly pages: number;
  /** Fewer than `pages` if time ran out. */
  readonly pagesRead: number;
  /** Of those read: scans, pictures and damaged pages. */
  readonly pagesWithoutText: number;
  /** It is an XFA form, whose fields are not on its pages. */
  readonly hasUnreadForm: boolean;
}

type PdfDocument = Awaited<ReturnType<typeof getDocumentProxy>>;

/** The members of pdf.js's annotations that hold text. */
interface Annotation {
  readonly fieldName?: string;
  readonly alternativeText?: string;
  readonly fieldValue?: string | string[] | null;
  readonly password?: boolean;
  readonly radioButton?: boolean;
  readonly buttonValue?: string;
  readonly options?: { exportValue: string; displayValue: string }[];
  readonly subtype: string;
  readonly contentsObj?: { str: string };
}

/** The build copies them there. */
const CMAPS = `${fileURLToPath(new URL('../../../cmaps', import.meta.url))}/`;
/** Short of the converter's limit, so that a long document gives its first pages in place of an error. */
const READING_MS = 15_000;

await getResolvedPDFJS();

export async function readPdf(bytes: Uint8Array): Promise<PdfReading> {
  const deadline = performance.now() + READING_MS;
  const document = await getDocumentProxy(bytes, {
    cMapUrl: CMAPS,
    cMapPacked: true,
    standardFontDataUrl: undefined,
  });
  try {
    const pages: string[] = [];
    while (pages.length < document.numPages && performance.now() < deadline)
      pages.push(await readPage(document, pages.length + 1).catch(() => ''));
    const info = (await document.getMetadata()).info as Record<string, unknown>;
    return {
      text: pages.filter(Boolean).join('\n\n'),
      pages: document.numPages,
      pagesRead: pages.length,
      pagesWithoutText: pages.filter((text) => !text).length,
      hasUnreadForm: info.IsXFAPresent === true && info.IsAcroFormPresent !== true,
    };
  } finally {
    await document.loadingTask.destroy();
  }
}

async function readPage(document: PdfDocument, number: number): Promise<string> {
  const page = await document.getPage(number);
  const { items } = await page.getTextContent();
  const printed = items.map((item) => ('str' in item ? item.str + (item.hasEOL ? '\n' : '') : '')).join('');
  const added = ((await page.getAnnotations()) as Annotation[]).map(textOf).filter(Boolean);
  page.cleanup();
  return [printed.trim(), ...added].join('\n').trim();
}

/** What was filled into a field, or written on the page as a comment. */
function textOf(annotation: Annotation): string {
  const { subtype, fieldName, alternativeText, fieldValue, options, contentsObj } = annotation;
  // A pop-up repeats the comment that it belongs to.
  if (subtype !== 'Widget') return subtype === 'Popup' || subtype === 'Link' ? '' : (contentsObj?.str ?? '');
  // Each button of a group has the group's value.
  if (annotation.password || (annotation.radioButton && annotation.buttonValue !== fieldValue)) return '';
  const value = [fieldValue ?? []]
    .flat()
    .map((chosen) => options?.find(({ exportValue }) => exportValue === chosen)?.displayValue ?? chosen)
    .join(', ');
  return value && `${alternativeText || fieldName}: ${value}`;
}
