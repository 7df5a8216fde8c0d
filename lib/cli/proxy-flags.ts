import type { Command, Option } from 'commander';
import { UsageError, warn } from '../config/errors.js';
import { inheritedProxy, withInheritedParent } from '../config/inherited-proxy.js';
import type { Settings } from '../config/schema.js';
import { LOADED } from '../shims/node/environment.cjs';
import { parseProxy, type ProxyConfig } from '../shims/node/proxy.cjs';
import { type ServingFlags, servingSettings, withServingFlags } from './command.js';
import { parseLabel } from './history-flags.js';

/** The options of a command that uses a running proxy, or else starts a private one. */
export interface ProxyFlags extends ServingFlags {
  readonly proxy?: string;
  readonly agent?: string;
  readonly log?: string;
  readonly label?: string;
}

/** A goodguest that is slower than this is taken for a parent, and then refuses every tunnel. */
const PROBE_MS = 5000;

const privateProxyOptions = new WeakSet<Option>();

/** Adds `--proxy`, and the flags of a private proxy, none of which can go with it. */
export function withProxyFlags(command: Command): Command {
  const { length } = command.option(
    '--proxy <url>',
    'use this running proxy, and start no private one',
  ).options;
  withServingFlags(command)
    .option('--agent <name>', 'the entry of the setting agents to run as')
    .option('--label <name>', 'mark the records, so that log and report can select this job', parseLabel)
    .option('--log <file>', 'append the audit log to this file');
  for (const option of command.options.slice(length)) {
    option.conflicts('proxy').description = `private proxy: ${option.description}`;
    privateProxyOptions.add(option);
  }
  return command;
}

/** Whether the shims are loaded in this process, as they are under `run`. */
export function isBehindProxy(): boolean {
  return LOADED in globalThis;
}

export function parseProxyFlag(url: string): ProxyConfig {
  const proxy = parseProxy(url.trim());
  if (!proxy) throw new UsageError('--proxy takes a URL such as http://NAME:PASSWORD@127.0.0.1:8080.');
  return proxy;
}

/** The proxy that `--proxy` names, or else the goodguest that the environment names. */
export async function runningProxy(command: Command): Promise<ProxyConfig | undefined> {
  const { proxy: url } = command.opts<ProxyFlags>();
  if (url !== undefined) {
    const given = parseProxyFlag(url);
    if (isBehindProxy()) refuseOwnSettings(command);
    return given;
  }
  // A private proxy started from behind a goodguest would be a way around that one.
  const inherited = await inheritedGoodguest();
  if (!inherited) return undefined;
  refuseOwnSettings(command);
  warn('The proxy variables name a goodguest, so this command uses that one and its settings.');
  return inherited;
}

/** The settings of a private proxy, for when `runningProxy` finds none. */
export function privateProxySettings(options: ProxyFlags): Settings {
  const settings = servingSettings(options, { 'audit.file': options.log });
  if (options.label !== undefined && settings.audit.keepDays === 0 && !settings.audit.file)
    throw new UsageError(
      'Cannot apply --label: audit.keepDays is 0, so no record is kept. Raise it, or add --log.',
    );
  return withInheritedParent(settings, process.env);
}

/** The proxy that the environment names, if it is a goodguest and not the network's own. */
export async function inheritedGoodguest(): Promise<ProxyConfig | undefined> {
  const proxy = inheritedProxy(process.env);
  return proxy && (isBehindProxy() || (await isGoodguest(proxy))) ? proxy : undefined;
}

/** Needs no credentials, since goodguest marks even a 407 with its header. */
async function isGoodguest({ host, port }: ProxyConfig): Promise<boolean> {
  const { request } = await import('node:http');
  const signal = AbortSignal.timeout(PROBE_MS);
  return new Promise((resolve) => {
    request({ host, port, method: 'OPTIONS', path: '*', agent: false, signal }, (response) => {
      resolve('goodguest-id' in response.headers);
      response.destroy();
    })
      .on('error', () => resolve(false))
      .end();
  });
}

/** A running proxy judges by its own settings, so a command that asks for others must not go on as if it had them. */
export function refuseOwnSettings(
  command: Command,
  isSetting = (option: Option): boolean =>
    privateProxyOptions.has(option) || option.long === '--config' || option.long === '--state-dir',
): void {
  const unmet = command.options
    .filter((option) => isSetting(option) && command.getOptionValueSource(option.attributeName()) === 'cli')
    .map(({ long }) => long);
  if (process.env.GOODGUEST_USE?.trim()) unmet.push('GOODGUEST_USE');
  if (unmet.length === 0) return;
  throw new UsageError(
    `Cannot apply ${unmet.join(' and ')}: this command is already behind a goodguest, whose own settings hold. Set that on the outer run, or on the proxy that HTTPS_PROXY names.`,
  );
}
