// The report is read by lawyers and publishers, so it says in their words what records say in codes.
import type { Use } from '../../terms/uses.js';

export const USE_NAMES: Record<Use, string> = {
  'ai-input': 'Input to AI answers',
  'ai-train': 'AI training',
  'ai-index': 'Indexing for AI',
  search: 'Search indexing',
};

/** As in `1,200 requests`. */
export function counted(count: number, noun: string): string {
  return `${count.toLocaleString('en')} ${noun}${count === 1 ? '' : 's'}`;
}

/** An RFC 3339 time in UTC, as in `2026-12-24 09:30:00`. */
export function readableTime(time: string): string {
  return time.slice(0, 19).replace('T', ' ');
}
