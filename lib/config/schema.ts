import { homedir } from 'node:os';
import { join } from 'node:path';
import ipaddr from 'ipaddr.js';
import * as z from 'zod';
import { TRAINING_LIST } from '../terms/robots/other-bots.js';
import { USER_KINDS, USES } from '../terms/uses.js';
import {
  formatAddress,
  parseAddress,
  parseHostname,
  parseHostPattern,
  parseIdentityUrl,
  parseServerUrl,
} from './hosts.js';
import { parseService } from './services.js';
import { parseStoreUrl } from './store-url.js';

// Each description completes the sentence "<key> takes …", which a bad value is answered with.

function parsed<T>(parse: (text: string) => T | undefined): z.ZodType<T, string> {
  return z
    .string()
    .trim()
    .transform((text, context) => {
      const value = parse(text);
      if (value !== undefined) return value;
      context.addIssue({ code: 'custom', input: text });
      return z.NEVER;
    });
}

function oneOf<const T extends string>(words: readonly T[]): z.ZodType<T, string> {
  return parsed((text) => words.find((word) => word === text.toLowerCase())).describe(
    `one of ${words.join(', ')}`,
  );
}

function listOf<T extends z.ZodType>(item: T): z.ZodArray<T> {
  return z.array(item).describe(`a list, each item ${item.description}`);
}

const text = z.string().trim().min(1);
const file = text.describe('the path of a file');
const seconds = z.number().min(0).max(86_400).describe('a number of seconds from 0 to 86400');
const timeout = z.number().positive().max(86_400).describe('a number of seconds above 0, 86400 at most');
const count = z.int().positive().describe('a whole number above 0');
const address = parsed(parseAddress).describe('HOST:PORT, such as 127.0.0.1:8080');
const hostname = parsed(parseHostname).describe('a host name, such as api.example.com');
const hostPattern = parsed(parseHostPattern).describe('a host such as example.com or *.example.com');
const hostOrRange = parsed((entry) => (ipaddr.isValidCIDR(entry) ? entry : parseHostPattern(entry))).describe(
  'a CIDR range, an address or a host name',
);
const flag = z.boolean().describe('true or false');
const uses = listOf(oneOf(USES))
  .min(1)
  .describe(`a list of one or more of ${USES.join(', ')}`);
const form = oneOf(['string', 'dictionary']);
const mode = oneOf(['enforce', 'observe']);

const hostRules = {
  allowHosts: listOf(hostPattern).default([]),
  denyHosts: listOf(hostPattern).default([]),
  requestsPerMinute: count.optional(),
  requestsPerHostPerMinute: count.optional(),
};

const amount = z
  .number()
  .min(0)
  .max(1_000_000)
  .refine((number) => Number(number.toFixed(6)) === number)
  .describe('an amount from 0 to 1000000 with six decimals at most, such as 0.02');

const budget = z.strictObject({
  currency: text
    .toUpperCase()
    .regex(/^[A-Z]{3}$/)
    .describe('a three-letter currency code, such as USD'),
  perPage: amount,
  perDay: amount,
  perHostPerDay: amount.optional(),
  storeIsDurable: flag.default(false),
});

const name = z.string().regex(/^[\w.-]{1,64}$/);
const secret = z.string().min(1).describe('text (put a number in quotes)');

/** Not those that frame a request, name the bot or offer a price: only the proxy sets these. */
export const secretHeaders = z
  .record(
    z
      .string()
      .regex(
        /^(?!(?:host|connection|keep-alive|te|trailer|upgrade|expect|transfer-encoding|content-length|user-agent|signature(?:-input|-agent)?|crawler-.*price)$)[\w!#$%&'*+.^`|~-]+$/i,
      ),
    z
      .string()
      .trim()
      .regex(/^[ -~]+$/)
      .describe('text in printable ASCII'),
  )
  .describe('a map from the name of a header, such as Authorization, to its value in printable ASCII');

const account = z
  .strictObject({
    hosts: listOf(hostPattern).min(1),
    use: uses.default(['ai-input']),
    agents: listOf(name.describe("an agent's name")).optional(),
    until: z.iso.date().describe('a day, such as 2027-06-30').optional(),
    headers: secretHeaders.optional(),
    headersFile: file.optional(),
  })
  .refine(({ headers, headersFile }) => !headers || !headersFile)
  .describe('hosts, and optionally use, agents, until, and either headers or headersFile');

const licenceServer = z
  .strictObject({
    clientId: secret,
    clientSecret: secret.optional(),
    clientSecretFile: file.optional(),
    encodeCredentials: flag.default(true),
  })
  .refine(
    ({ clientSecret, clientSecretFile }) => (clientSecret === undefined) !== (clientSecretFile === undefined),
  )
  .describe('clientId, either clientSecret or clientSecretFile, and optionally encodeCredentials');

const TOKEN = /^[\w-]{1,64}$/;
const productToken = text.regex(TOKEN).describe('up to 64 letters, digits, _ and -');
const identityUrl = parsed(parseIdentityUrl).describe(
  'an https origin such as https://bots.example.com, or a folder of one (http only for loopback)',
);
const contact = z
  .url({ protocol: /^(mailto|https?|tel)$/ })
  .describe('a mailto:, tel: or https: URI, such as mailto:bots@example.com');
const alsoObey = listOf(
  parsed((entry) =>
    TOKEN.test(entry) ? entry : entry.toLowerCase() === TRAINING_LIST ? TRAINING_LIST : undefined,
  ).describe(`a product token such as GPTBot, or '${TRAINING_LIST}'`),
);

const agent = z
  .strictObject({
    password: secret.optional(),
    passwordFile: file.optional(),
    use: uses.optional(),
    identity: z
      .strictObject({ productToken, url: identityUrl, contact, keyFile: file, form, alsoObey })
      .partial()
      .optional(),
    budget: budget.optional(),
    rules: z.strictObject({ mode: mode.optional(), ...hostRules }).prefault({}),
  })
  .refine(({ password, passwordFile }) => (password === undefined) !== (passwordFile === undefined))
  .describe('either password or passwordFile, and optionally use, identity, rules and budget');

export const schema = z.strictObject({
  listen: address.prefault('127.0.0.1:8080'),
  stateDir: text
    .describe('the path of a folder')
    .default(() => join(process.env.XDG_STATE_HOME || join(homedir(), '.local', 'state'), 'goodguest')),
  use: uses.default(['ai-input']),
  refusalBodies: flag.default(true),
  store: text
    .refine(parseStoreUrl)
    .describe('a redis://, rediss:// or redis+sentinel:// URL, with any password percent-encoded')
    .optional(),
  operator: z
    .strictObject({
      user: listOf(oneOf(USER_KINDS)).default([]),
      geo: text
        .toUpperCase()
        .regex(/^[A-Z]{2}$/)
        .describe('a two-letter country code, such as DE')
        .optional(),
    })
    .prefault({}),
  identity: z
    .strictObject({
      productToken: productToken.default('GoodGuestBot'),
      alsoObey: alsoObey.default([]),
      listen: address.prefault('127.0.0.1:8081'),
      url: identityUrl.optional(),
      contact: contact.optional(),
      ipsUrl: z
        .url({ protocol: /^https$/ })
        .describe('the https URL of a list of the addresses that requests come from')
        .optional(),
      keyFile: file.optional(),
      signing: oneOf(['auto', 'required', 'off']).default('auto'),
      form: form.default('string'),
      formByHost: z
        .record(hostPattern, form)
        .describe('a map from a host (example.com, *.example.com) to string or dictionary')
        .default({}),
      cover: listOf(oneOf(['method', 'path'])).default([]),
    })
    .prefault({}),
  admin: z
    .strictObject({
      listen: address.prefault('127.0.0.1:8082'),
      hosts: listOf(hostname).default([]),
      password: secret.optional(),
      passwordFile: file.optional(),
    })
    .refine(({ password, passwordFile }) => password === undefined || passwordFile === undefined)
    .describe('listen, hosts, and either password or passwordFile')
    .prefault({}),
  audit: z
    .strictObject({
      file: file.optional(),
      // No defaults: when they are not set, the bounds that are stored with the history hold.
      keepDays: z.int().min(0).describe('a whole number of days; 0 keeps no history').optional(),
      keepMegabytes: count.optional(),
      hashBodies: flag.default(false),
    })
    .prefault({}),
  network: z
    .strictObject({
      tls: oneOf(['prefer', 'require', 'as-asked']).default('prefer'),
      allowPrivate: listOf(hostOrRange).default([]),
      parentProxy: z
        .url({ protocol: /^http$/ })
        .describe('the URL of an HTTP proxy, such as http://USER:PASSWORD@proxy.example.com:3128')
        .optional(),
      parentBypass: listOf(hostOrRange).default([]),
      parentResolves: flag.default(false),
      connectTo: z
        .record(address.transform(formatAddress), address)
        .describe('a map from "HOST:PORT" to "HOST:PORT"')
        .default({}),
    })
    .prefault({}),
  cache: z
    .strictObject({
      minSeconds: seconds.default(60),
      pagesMegabytes: z.int().min(0).describe('a whole number; 0 switches the page cache off').default(32),
      pagesDiskMegabytes: z
        .int()
        .min(0)
        .describe('a whole number; 0 keeps pages in memory only')
        .default(1024),
    })
    .prefault({}),
  pacing: z
    .strictObject({ maxWaitSeconds: seconds.default(20), maxRetryWaitSeconds: seconds.default(600) })
    .prefault({}),
  telemetry: z
    .strictObject({ report: oneOf(['never', 'demanded', 'always']).default('demanded') })
    .prefault({}),
  rules: z.strictObject({ mode: mode.default('enforce'), ...hostRules }).prefault({}),
  services: listOf(
    parsed(parseService).describe(
      'a host, *.example.com, @models, @packages, or http://HOST for a private service',
    ),
  ).default([]),
  agents: z
    .record(name, agent)
    .describe("a map from a name (letters, digits, _, . and -) to that agent's settings")
    .default({}),
  accounts: z
    .record(name, account)
    .describe("a map from a name (letters, digits, _, . and -) to that account's settings")
    .default({}),
  licenceServers: z
    .record(parsed(parseServerUrl), licenceServer)
    .describe("a map from a licence server's https URL to its credentials")
    .default({}),
  budget: budget.optional(),
  hub: z.strictObject({ checkSeconds: timeout.default(300) }).prefault({}),
  limits: z
    .strictObject({
      urlBytes: count.default(32_768),
      headBytes: count.default(65_536),
      clientHeadSeconds: timeout.default(30),
      connectSeconds: timeout.default(10),
      firstByteSeconds: timeout.default(120),
      idleSeconds: timeout.default(300),
      serviceSeconds: timeout.default(900),
      probeSeconds: timeout.default(10),
      pageHeadBytes: count.default(16_777_216),
      pageHeadSeconds: timeout.default(10),
      drainSeconds: timeout.default(25),
      connectionsPerHost: count.default(64),
      connections: count.default(2048),
      waitingPerHost: count.default(16_384),
      cacheMemoryMegabytes: count.default(64),
      cacheDiskMegabytes: count.default(512),
      decisionWork: count.default(8_000_000),
      outboxReports: count.default(100_000),
    })
    .prefault({}),
});

/** Settings with every default filled in and every value in its one spelling. */
export type Settings = z.output<typeof schema>;

/** Settings as a file would give them. See docs/reference/settings.md. */
export type SettingsInput = z.input<typeof schema>;
