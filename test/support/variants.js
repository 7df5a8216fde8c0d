/** `npm test` takes the core of a long or costly list of cases. `.ci/variants` takes all of it. */
export const allVariants = process.env.TEST_VARIANTS === 'all';

export const variants = (core, rest) => (allVariants ? [...core, ...rest] : core);
