// How the fetch tool divides its memory. Each part holds itself to its share, so all together stay within the total.
const TOTAL_MEGABYTES = 700;

const FIXED = {
  /** Node.js, its garbage, and the caches of a private proxy at their default sizes. */
  server: 200,
  storedPages: 36,
  /** Those that are being downloaded, or wait to be converted. */
  bodies: 40,
  /** For two processes: one for pages, and one for PDFs. */
  quickConversions: 216,
};

export const MEGABYTES = {
  ...FIXED,
  slowConversion: Object.values(FIXED).reduce((left, share) => left - share, TOTAL_MEGABYTES),
};
