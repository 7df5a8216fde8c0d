import type { Command } from 'commander';
import { UsageError, warn } from '../config/errors.js';
import type { Serving, ServingOptions } from '../frontends/serving.js';
import { LOADED } from '../shims/node/environment.cjs';
import { firstSet, parseProxy, PROXY_VARIABLES, type ProxyConfig } from '../shims/node/proxy.cjs';
import { type ServingFlags, servingSettings, withServingFlags } from './command.js';

/** The options of a command that uses a running proxy, or else starts a private one. */
export interface ProxyFlags extends ServingFlags {
  readonly proxy?: string;
  readonly agent?: string;
  readonly log?: string;
}

/** Adds `--proxy`, and the flags of a private proxy, none of which can go with it. */
export function withProxyFlags(command: Command): Command {
  const { length } = command.option(
    '--proxy <url>',
    'use this running proxy, and start no private one',
  ).options;
  withServingFlags(command)
    .option('--agent <name>', 'the entry of the setting agents to run as')
    .option('--log <file>', 'append the audit log to this file');
  for (const option of command.options.slice(length)) {
    option.conflicts('proxy').description = `private proxy: ${option.description}`;
  }
  return command;
}

/** The proxy that `--proxy` names, or the one that this process is behind already. */
export function runningProxy(options: ProxyFlags): ProxyConfig | undefined {
  const given = options.proxy ?? outerProxy();
  if (given === undefined) return undefined;
  const proxy = parseProxy(given.trim());
  if (!proxy) throw new UsageError('--proxy takes a URL such as http://NAME:PASSWORD@127.0.0.1:8080.');
  return proxy;
}

/** For when `runningProxy` finds none. The proxy's code is loaded only then. */
export async function openPrivateProxy(options: ProxyFlags, serving?: ServingOptions): Promise<Serving> {
  const settings = servingSettings(options, { 'audit.file': options.log });
  const { startPrivateProxy } = await import('./run/private-proxy.js');
  return startPrivateProxy(settings, options.agent, serving);
}

/** A private proxy started from behind another would be a way around that one. */
function outerProxy(): string | undefined {
  if (!(LOADED in globalThis)) return undefined;
  warn('This run is already behind a proxy, so it uses that one and its settings.');
  return firstSet(process.env, PROXY_VARIABLES);
}
