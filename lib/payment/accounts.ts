import { LRUCache } from 'lru-cache';
import { UsageError } from '../config/errors.js';
import { matchesHost } from '../config/hosts.js';
import { secretHeaders, type Settings } from '../config/schema.js';
import { readTextFile } from '../config/text-file.js';
import type { Agent } from '../routing/operator-rules.js';
import { HeaderList } from '../http/headers.js';
import type { Origin } from '../http/target.js';
import { parseJson } from '../http/text.js';
import type { Use } from '../terms/uses.js';
import { today } from './caps.js';
import { Session } from './session.js';

/** A subscription or contract that the operator holds with a publisher. */
export interface Account {
  readonly name: string;
  readonly uses: readonly Use[];
  /** They go over TLS only, and into no log or refusal. */
  readonly secrets: HeaderList | undefined;
}

type AccountSettings = Settings['accounts'][string];

export class Accounts {
  readonly #all: (Account & AccountSettings)[];
  readonly #sessions = new LRUCache<string, Session>({ max: 1000, memoMethod: () => new Session() });

  /** Throws a UsageError if a file of headers cannot be used. */
  constructor({ accounts }: Settings) {
    this.#all = Object.entries(accounts).map(([name, account]) => {
      const headers = Object.entries(
        account.headersFile ? readHeaders(name, account.headersFile) : (account.headers ?? {}),
      );
      return {
        ...account,
        name,
        uses: account.use,
        secrets: headers.length > 0 ? new HeaderList(headers.flat()) : undefined,
      };
    });
  }

  /** The account that covers most of an agent's uses at a host today. One with secrets holds only over TLS. */
  find({ name = '', uses }: Agent, { hostname, secure }: Origin): Account | undefined {
    let best: Account | undefined;
    let bestCount = 0;
    for (const account of this.#all) {
      const { hosts, agents, until, secrets } = account;
      if (!hosts.some((pattern) => matchesHost(pattern, hostname)) || agents?.includes(name) === false)
        continue;
      if ((secrets && !secure) || (until && until < today())) continue;
      const count = uses.filter((use) => account.uses.includes(use)).length;
      if (count > bestCount) [best, bestCount] = [account, count];
    }
    return best;
  }

  /** A session under an account or, with none, under a host's licence token. Agents never share one. */
  sessionOf(agent: Agent, account: Account | undefined, { hostname }: Origin): Session {
    return this.#sessions.memo(JSON.stringify([agent.name, account ? [account.name] : hostname]));
  }
}

/** Lines of `Name: value`, taken as they stand, or a JSON object. No message quotes the file. */
function readHeaders(account: string, path: string): Record<string, string> {
  const text = readTextFile(path, `the headers of account ${account} from`).trim();
  const lines = text.split('\n').filter((line) => !/^\s*(#|$)/.test(line));
  const pairs = lines.map((line) => /^\s*([^:]*?)\s*:(.*)$/.exec(line)?.slice(1) ?? ['', '']);
  const given: unknown = text.startsWith('{') ? parseJson(text) : Object.fromEntries(pairs);
  const { data } = secretHeaders.safeParse(given, { jitless: true });
  const file = `${path} (accounts.${account}.headersFile)`;
  if (!data || Object.keys(data).length === 0)
    throw new UsageError(`${file} must hold lines such as "Authorization: Bearer SECRET".`);
  if (!text.startsWith('{') && new Set(pairs.map(([name]) => name?.toLowerCase())).size < pairs.length)
    throw new UsageError(`${file} names a header twice. Put all of its value on one line.`);
  return data;
}
