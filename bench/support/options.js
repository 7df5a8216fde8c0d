import { Command, InvalidArgumentError } from 'commander';

/** A script's command line. Bad usage exits 2. */
export function script(name, description) {
  return new Command(name)
    .description(description)
    .exitOverride(({ exitCode }) => process.exit(exitCode && 2));
}

export function wholeNumber(text) {
  if (!/^[1-9]\d{0,8}$/.test(text)) throw new InvalidArgumentError('It takes a whole number above 0.');
  return Number(text);
}
