import { homedir } from 'node:os';
import { join } from 'node:path';
import ipaddr from 'ipaddr.js';
import * as z from 'zod';
import { USER_KINDS, USES } from '../terms/uses.js';
import {
  formatAddress,
  parseAddress,
  parseHostname,
  parseHostPattern,
  parsePublishedOrigin,
} from './hosts.js';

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

const agent = z
  .strictObject({
    password: z.string().min(1).describe('text (put a number in quotes)').optional(),
    passwordFile: file.optional(),
    use: uses.optional(),
    rules: z.strictObject({ mode: mode.optional(), ...hostRules }).prefault({}),
  })
  .refine(({ password, passwordFile }) => (password === undefined) !== (passwordFile === undefined))
  .describe('either password or passwordFile, and optionally use and rules');

export const schema = z.strictObject({
  listen: address.prefault('127.0.0.1:8080'),
  stateDir: text
    .describe('the path of a folder')
    .default(() => join(process.env.XDG_STATE_HOME || join(homedir(), '.local', 'state'), 'goodguest')),
  use: uses.default(['ai-input']),
  store: z
    .url({ protocol: /^rediss?$/ })
    .describe('a redis:// or rediss:// URL')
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
      productToken: text
        .regex(/^[\w-]{1,64}$/)
        .describe('up to 64 letters, digits, _ and -')
        .default('GoodGuestBot'),
      listen: address.prefault('127.0.0.1:8081'),
      url: parsed(parsePublishedOrigin)
        .describe('an https origin with no path, such as https://bots.example.com (http only for loopback)')
        .optional(),
      contact: z
        .url({ protocol: /^(mailto|https?|tel)$/ })
        .describe('a mailto:, tel: or https: URI, such as mailto:bots@example.com')
        .optional(),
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
    })
    .prefault({}),
  audit: z.strictObject({ file: file.optional() }).prefault({}),
  network: z
    .strictObject({
      tls: oneOf(['prefer', 'require', 'as-asked']).default('prefer'),
      allowPrivate: listOf(
        parsed((entry) => (ipaddr.isValidCIDR(entry) ? entry : parseHostPattern(entry))).describe(
          'a CIDR range, an address or a host name',
        ),
      ).default([]),
      connectTo: z
        .record(address.transform(formatAddress), address)
        .describe('a map from "HOST:PORT" to "HOST:PORT"')
        .default({}),
    })
    .prefault({}),
  cache: z.strictObject({ minSeconds: seconds.default(60) }).prefault({}),
  pacing: z.strictObject({ maxWaitSeconds: seconds.default(20) }).prefault({}),
  telemetry: z
    .strictObject({ report: oneOf(['never', 'demanded', 'always']).default('demanded') })
    .prefault({}),
  rules: z.strictObject({ mode: mode.default('enforce'), ...hostRules }).prefault({}),
  services: listOf(hostname).default([]),
  agents: z
    .record(z.string().regex(/^[\w.-]{1,64}$/), agent)
    .describe("a map from a name (letters, digits, _, . and -) to that agent's settings")
    .default({}),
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
      pageHeadBytes: count.default(1_048_576),
      pageHeadSeconds: timeout.default(10),
      drainSeconds: timeout.default(25),
      connectionsPerHost: count.default(64),
      connections: count.default(2048),
      waitingPerHost: count.default(512),
      cacheMemoryMegabytes: count.default(48),
      cacheDiskMegabytes: count.default(512),
      decisionWork: count.default(8_000_000),
      outboxReports: count.default(100_000),
    })
    .prefault({}),
});

/** Settings with every default filled in and every value in its one spelling. */
export type Settings = z.output<typeof schema>;

/** Settings as a file would give them. See docs/settings.md. */
export type SettingsInput = z.input<typeof schema>;
