import { patternBytes, type RuleList } from '../path/pattern-index.js';
import { type Pattern, spelledPattern } from '../path/pattern.js';

/** Where a rule stands in the file. */
export interface RuleLocation {
  readonly line: number;
  /** Our product token or `*`; absent for a line that is site-wide. */
  readonly group: string | undefined;
}

export interface AccessRule extends RuleLocation {
  readonly allow: boolean;
  readonly pattern: Pattern;
}

// Unpacking a rule takes time in proportion to these, so one that exceeds either stays an object.
const MAX_PACKED_LENGTH = 100;
const MAX_PACKED_PIECES = 4;

/**
 * One group's rules as one string and one array of numbers; a rule becomes an object only while it is looked at.
 * As objects, rules take five times the memory, so sites would evict each other from the cache far sooner.
 */
export class PackedRules implements RuleList<AccessRule> {
  readonly length: number;
  readonly bytes: number;
  readonly #group: string | undefined;
  readonly #patterns: string;
  /** Two for each rule: where its pattern ends in `#patterns`, and its line, negated for a Disallow. */
  readonly #numbers: Int32Array;
  #unpacked: Map<number, AccessRule> | undefined;

  constructor(rules: readonly AccessRule[]) {
    this.length = rules.length;
    this.#group = rules[0]?.group;
    this.#numbers = new Int32Array(2 * rules.length);
    const texts: string[] = [];
    let [end, unpackedBytes] = [0, 0];
    rules.forEach((rule, index) => {
      const { text, pieces } = rule.pattern;
      if (text.length > MAX_PACKED_LENGTH || pieces.length > MAX_PACKED_PIECES) {
        (this.#unpacked ??= new Map()).set(index, rule);
        unpackedBytes += patternBytes(rule.pattern);
      } else {
        texts.push(text);
        end += text.length;
      }
      this.#numbers[2 * index] = end;
      this.#numbers[2 * index + 1] = rule.allow ? rule.line : -rule.line;
    });
    this.#patterns = texts.join('');
    this.bytes = end + this.#numbers.byteLength + unpackedBytes;
  }

  at(index: number): AccessRule | undefined {
    const start = index > 0 ? this.#numbers[2 * index - 2] : 0;
    const end = this.#numbers[2 * index];
    if (start === end) return this.#unpacked?.get(index);
    const line = this.#numbers[2 * index + 1] ?? 0;
    const pattern = spelledPattern(this.#patterns.slice(start, end));
    return { allow: line > 0, pattern, line: Math.abs(line), group: this.#group };
  }
}
