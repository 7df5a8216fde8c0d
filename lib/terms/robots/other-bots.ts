import { parseRobotsTxt, type RobotsTxt } from './parse.js';

/** The product tokens with which sites most often refuse the training of models. */
export const TRAINING_BOTS = [
  'GPTBot',
  'ClaudeBot',
  'anthropic-ai',
  'CCBot',
  'Google-Extended',
  'Applebot-Extended',
  'Meta-ExternalAgent',
  'Bytespider',
];

export const TRAINING_LIST = '@ai-training';

/** What a file says to each of these bots by name. A bot that it does not name is left out, and gets no `*` group. */
export function* groupsFor(text: string, names: readonly string[]): Generator<RobotsTxt> {
  if (names.length === 0) return;
  const lowerCase = text.toLowerCase();
  for (const token of new Set(names.flatMap((name) => (name === TRAINING_LIST ? TRAINING_BOTS : name)))) {
    const txt = lowerCase.includes(token.toLowerCase()) ? parseRobotsTxt(text, token) : undefined;
    if (txt?.group === token)
      yield { ...txt, usageLines: txt.usageLines.filter(({ group }) => group === token) };
  }
}
