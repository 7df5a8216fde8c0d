import t from 'tap';
import { Ledger } from '#lib/payment/ledger.js';
import { Spending } from '#lib/payment/spending.js';
import { folder } from '../support/files.js';

t.test('a shared store that loses its data is told again, by a replica that is refused too', async (t) => {
  const records = new Map();
  const store = {
    read: async (key) => records.get(key),
    async update(key, change) {
      const { value, result } = change(records.get(key), Date.now());
      records.set(key, value);
      return result;
    },
  };
  const [a, b, c] = [1, 2, 3].map(() => new Spending(new Ledger(folder()), store, t.fail));
  const purchase = { requestId: '', url: '', host: 'x', micros: 10_000, currency: 'USD', scheme: 'rsl' };
  const buy = async (replica) =>
    (await replica.reserve(purchase, [{ currency: 'USD', perPage: 1, perDay: 0.03 }])).code;
  t.same([await buy(a), await buy(b), await buy(b)], [undefined, undefined, undefined]);
  records.clear();
  t.same([await buy(b), await buy(a), await buy(c)], Array(3).fill('budget-exceeded'));
});
