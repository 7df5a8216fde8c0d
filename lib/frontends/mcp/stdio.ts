import { serveStdio, StdioServerTransport } from '@modelcontextprotocol/server/stdio';
import { warn } from '../../config/errors.js';
import type { ProxyClient } from './proxy.js';
import { Tools } from './tools.js';

/** Serves the tools until stdin ends, stdout breaks or `stop` aborts. Calls still under way are cancelled. */
export async function serveTools(proxy: ProxyClient, stop: AbortSignal): Promise<void> {
  const tools = new Tools(proxy);
  const transport = new StdioServerTransport();
  const server = serveStdio(() => tools.createServer(), {
    transport,
    onerror: ({ message }) => warn(`MCP: ${message}`),
  });
  await new Promise<void>((resolve) => {
    const { onclose } = transport;
    transport.onclose = () => {
      onclose?.();
      resolve();
    };
    stop.addEventListener('abort', () => resolve());
  });
  await server.close();
  await tools.close();
}
