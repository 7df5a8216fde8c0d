import type { Command } from 'commander';
import type { ProxyClient } from '../../frontends/mcp/proxy.js';
import { parseProxy } from '../../shims/node/proxy.cjs';
import { defineCommand } from '../command.js';
import { privateProxySettings, type ProxyFlags, runningProxy, withProxyFlags } from '../proxy-flags.js';

export const command = withProxyFlags(
  defineCommand(
    'mcp',
    'Give an MCP host the tools fetch and check, over stdio.',
    'goodguest mcp --log audit.jsonl',
  ),
).action(mcp);

// `--help` loads this module, so the front end and its packages are imported only once the command runs.
async function mcp(options: ProxyFlags, self: Command): Promise<void> {
  const running = await runningProxy(self);
  if (running) {
    const { RemoteClient } = await import('../../frontends/mcp/remote-client.js');
    return serve(new RemoteClient(running));
  }
  const { LocalClient } = await import('../../frontends/mcp/local-client.js');
  const { startPrivateProxy } = await import('../run/private-proxy.js');
  const proxy = await startPrivateProxy(privateProxySettings(options), options.agent, {
    label: options.label,
  });
  await serve(new LocalClient(proxy, parseProxy(proxy.url)?.authorization)).finally(proxy.close);
}

async function serve(proxy: ProxyClient): Promise<void> {
  const { serveTools } = await import('../../frontends/mcp/stdio.js');
  // A host may send a signal in place of closing stdin, and the audit log must be flushed either way.
  const stop = new AbortController();
  for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => stop.abort());
  await serveTools(proxy, stop.signal);
}
