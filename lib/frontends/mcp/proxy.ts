import { ACCEPTED_CODINGS } from '../../http/codings.js';
import { HeaderList } from '../../http/headers.js';
import type { Target } from '../../http/target.js';
import type { Verdict } from '../../queries/check.js';
import type { Problem } from '../../refusal/problem.js';
import type { Content } from './content.js';

/** What the tools need of a proxy, whether it is in this process or not. */
export interface ProxyClient {
  /** One GET, which follows no redirect. */
  get(target: Target, headers: HeaderList, signal: AbortSignal): Promise<SiteResponse | Refused>;
  check(target: Target, signal: AbortSignal): Promise<Verdict | Refused>;
}

/** A site's response as the proxy presents it, with as much of its body as the tools can use. */
export interface SiteResponse {
  readonly status: number;
  readonly headers: HeaderList;
  readonly content: Content;
}

export interface Refused {
  readonly refusal: Problem;
}

/** A call cannot be answered, though the proxy refused nothing. A model reads the message: never quote a site. */
export class ToolError extends Error {}

/** HTML is preferred to a site's own Markdown, which has no head and so would hide the terms stated there. */
export const REQUEST_HEADERS = new HeaderList([
  ...['Accept', 'text/html, application/xhtml+xml, */*;q=0.8'],
  ...['Accept-Encoding', ACCEPTED_CODINGS],
  ...['Goodguest-Partial', '1'],
  // MCP clients commonly give a call a minute, and a refusal with a time tells a model more than a timeout.
  ...['Goodguest-Retry-Wait', '50'],
]);
