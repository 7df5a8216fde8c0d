import { messageOf, UsageError } from '../../config/errors.js';
import { today } from '../../payment/caps.js';
import { Ledger, type LedgerEntry } from '../../payment/ledger.js';
import { formatMicros } from '../../payment/money.js';
import { type CommonOptions, defineCommand, settingsFor } from '../command.js';
import { table } from '../table.js';

interface SpendOptions extends CommonOptions {
  readonly json?: boolean;
}

export const command = defineCommand('spend', "Show today's payments (UTC).", 'goodguest spend --json')
  .option('--json', 'print JSON')
  .action(spend);

function spend(options: SpendOptions): void {
  const { stateDir, budget, agents } = settingsFor(options);
  const entries = readToday(new Ledger(stateDir));
  const currency = (budget ?? Object.values(agents).find((agent) => agent.budget)?.budget ?? entries[0])
    ?.currency;
  const totalIn = (wanted: string | undefined): string =>
    formatMicros(entries.reduce((sum, entry) => sum + (entry.currency === wanted ? entry.micros : 0), 0));
  const payments = entries.map(
    ({ time, requestId, url, agent, scheme, micros, currency, isSettled, claimed }) => {
      const amount = formatMicros(micros);
      return { time, id: requestId, url, agent, scheme, amount, currency, settled: isSettled, claimed };
    },
  );
  if (options.json)
    return console.log(
      JSON.stringify({ currency: currency ?? null, today: totalIn(currency), payments }, undefined, 2),
    );

  if (currency === undefined) return console.log('No budget is set, and nothing was bought today.');
  for (const each of new Set([currency, ...entries.map((entry) => entry.currency)])) {
    const cap = budget?.currency === each ? ` of ${budget.perDay}` : '';
    console.log(`Spent today (UTC): ${totalIn(each)}${cap} ${each}`);
  }
  if (payments.length === 0) return;
  const rows = payments.map(({ time, amount, currency, settled, claimed, scheme, agent = '', url }) => [
    time.slice(11, 19),
    `${amount} ${currency}${settled ? '' : ' (unconfirmed)'}${claimed ? ` (the site claims ${claimed})` : ''}`,
    scheme,
    agent,
    url,
  ]);
  console.log(`\n${table([['Time', 'Amount', 'Scheme', 'Agent', 'URL'], ...rows])}`);
}

function readToday(ledger: Ledger): LedgerEntry[] {
  try {
    return ledger.entries(today());
  } catch (error) {
    throw new UsageError(`Cannot read the ledger ${ledger.path}: ${messageOf(error)}.`);
  } finally {
    ledger.close();
  }
}
