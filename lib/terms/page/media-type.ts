const HTML = /(?:^|,)[\s"']*(?:(?:text|application)\/\s*)?x?html?(?:[+ ]xml)?(?![\w+./-])/i;
const OTHER_TYPE = /(?:^|,)[\s"']*(?!unknown\/|\w+\/(?:unknown|xml)(?![\w+.-]))[\w.+-]+\/[\w.+-]+/i;

/** Whether a `Content-Type` says HTML or XHTML, however sloppily. */
export function saysHtml(contentType: string): boolean {
  return HTML.test(contentType);
}

/** Whether a body may hold a head: its type is HTML, is absent, names nothing, or is XML, which may be XHTML. */
export function mayBeHtml(contentType: string): boolean {
  return saysHtml(contentType) || !OTHER_TYPE.test(contentType);
}
