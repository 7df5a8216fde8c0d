import { clip, type Grounds, Refusal, type Source } from '../../refusal/refusal.js';
import { matchKind } from '../path/pattern.js';
import type { Use } from '../uses.js';
import type { Price } from './document.js';
import type { Cover } from './select.js';
import type { Operator } from './tokens.js';
import type { Obstacle } from './weigh.js';

const PARTIES = { user: 'kinds of user', geo: 'countries' };

/** Puts an obstacle in our own words. Of the licence it repeats only known tokens, figures and the pattern. */
export function refuseLicence(
  obstacle: Obstacle,
  use: Use,
  { pattern, reading }: Cover,
  source: Source,
  operator: Operator,
): Refusal {
  const licence = `The site's licence${pattern ? `, in its entry for ${clip(pattern.text)},` : ''}`;
  const grounds = (term: string): Grounds => ({
    source,
    rule: {
      text: clip(`${term}${pattern ? ` at ${pattern.text}` : ''}`),
      match: pattern && matchKind(pattern),
    },
    reading,
  });

  switch (obstacle.kind) {
    case 'prohibited': {
      const { token } = obstacle;
      const detail = `${licence} prohibits ${token === use ? use : `${token}, which includes ${use}`}.`;
      return new Refusal('licence-prohibits', detail, grounds(`prohibits usage ${token}`));
    }
    case 'unlisted': {
      const detail = `${licence} lists the uses that it permits, and ${use} is not among them.`;
      return new Refusal('licence-prohibits', detail, grounds(`permits usage without ${use}`));
    }
    case 'party': {
      const { party, list } = obstacle;
      const declared = party === 'user' ? operator.user.join(', ') : operator.geo;
      const detail = `${licence} grants ${use} only for some ${PARTIES[party]}, and the operator ${
        declared ? `(${declared}) is not among them` : 'has not declared its own'
      }.`;
      const remedy = `Use another source; retrying will not help. If the operator qualifies, it can say so in operator.${party}.`;
      return new Refusal('licence-prohibits', detail, {
        ...grounds(`${list} ${party}`),
        ...(!declared && { remedy }),
      });
    }
    case 'price': {
      const { kind, payment } = obstacle.price;
      const detail = `${licence} grants ${use} only ${describePrice(obstacle.price)}.`;
      const term = [kind, payment.type, payment.amount, payment.currency].filter(Boolean).join(' ');
      return new Refusal('licence-payment', detail, { ...grounds(term), payment });
    }
    case 'reporting': {
      const detail = `${licence} grants ${use} only with usage reports that cannot be made: ${obstacle.reason}.`;
      return new Refusal('licence-reporting', detail, grounds('reporting'));
    }
  }
}

function describePrice({ kind, payment: { type, amount, currency } }: Price): string {
  if (kind === 'server') return 'to holders of a token from its licence server';
  if (kind === 'encrypted') return 'to holders of a key from its licence server, as the content is encrypted';
  const sum = amount ? ` of ${amount}${currency ? ` ${currency}` : ''}` : '';
  return `against payment${sum} (${type ?? 'its type is not exactly "free" or "attribution"'})`;
}
