import { clip, type Grounds, Refusal, type Source } from '../../refusal/refusal.js';
import { matchKind } from '../path/pattern.js';
import type { Use } from '../uses.js';
import type { Price } from './document.js';
import type { Denial, Operator } from './evaluate.js';
import { quotable } from './offer.js';
import type { ScopeMatch } from './select.js';

const PARTIES = { user: 'kinds of user', geo: 'countries' };

/** Puts a denial in our own words. Of the licence it repeats only known tokens, figures and the pattern. */
export function refuseLicence(
  denial: Denial,
  use: Use,
  { pattern, reading }: ScopeMatch,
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

  switch (denial.kind) {
    case 'prohibited': {
      const { token } = denial;
      const detail = `${licence} prohibits ${token === use ? use : `${token}, which includes ${use}`}.`;
      return new Refusal('licence-prohibits', detail, grounds(`prohibits usage ${token}`));
    }
    case 'unlisted': {
      const detail = `${licence} lists the uses that it permits, and ${use} is not among them.`;
      return new Refusal('licence-prohibits', detail, grounds(`permits usage without ${use}`));
    }
    case 'party': {
      const { party, list } = denial;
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
      const { kind, payment } = denial.price;
      const detail = `${licence} grants ${use} only ${describePrice(denial.price)}.`;
      const term = [kind, payment.type, payment.amount, payment.currency].filter(Boolean).join(' ');
      return new Refusal('licence-payment', detail, {
        ...grounds(term),
        payment,
        remedy: remedyFor(denial.price),
      });
    }
    case 'reporting': {
      const detail = `${licence} grants ${use} only with usage reports that cannot be made: ${denial.reason}.`;
      return new Refusal('licence-reporting', detail, grounds('reporting'));
    }
  }
}

/** Names the settings that would get the page. */
function remedyFor({ token }: Price): string {
  const start =
    'Use another source, or tell the operator; retrying will not help. The operator can get this page by recording a subscription or contract with the publisher in accounts';
  const server = token && quotable(token.server);
  if (!server) return `${start}.`;
  return `${start}, or by adding credentials for ${server} to licenceServers${token.payment ? ' and setting a budget' : ''}.`;
}

function describePrice({ kind, payment: { type, amount, currency } }: Price): string {
  if (kind === 'server') return 'to holders of a token from its licence server';
  if (kind === 'encrypted') return 'to holders of a key from its licence server, as the content is encrypted';
  const sum = amount ? ` of ${amount}${currency ? ` ${currency}` : ''}` : '';
  return `against payment${sum} (${type ?? 'its type is not exactly "free" or "attribution"'})`;
}
