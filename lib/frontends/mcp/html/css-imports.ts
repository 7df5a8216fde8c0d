const IMPORT = /@import\s*(?:url\(\s*)?["']?([^\s"');]+)/gi;

/** The URLs of the style sheets that `css` imports. */
export function importsOf(css: string, base: string): string[] {
  return [...css.matchAll(IMPORT)].flatMap(([, reference = '']) => URL.parse(reference, base)?.href ?? []);
}
