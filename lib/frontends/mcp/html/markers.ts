// The lines of our own in a page's text. Where the page's prose has `<!--`, it is escaped.
export const REST_MARKER = '<!-- rest of the page -->';
export const FRAME_END_MARKER = '<!-- end of frame -->';

export function frameMarker(url: string): string {
  return `<!-- frame: ${url} -->`;
}
