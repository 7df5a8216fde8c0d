import type { Agent } from '../../routing/operator-rules.js';
import type { Target } from '../../http/target.js';
import { checkUrl, type Verdict } from '../../queries/check.js';
import { CLIENT_LEFT, Context } from '../../pipeline/context.js';
import { handle } from '../../pipeline/handle.js';
import type { Runtime } from '../../pipeline/runtime.js';
import { Refusal, refuseLongUrl } from '../../refusal/refusal.js';
import type { Serving } from '../serving.js';
import { readContent } from './content.js';
import { type ProxyClient, type Refused, REQUEST_HEADERS, type SiteResponse } from './proxy.js';

/** A front end on the pipeline of a proxy in this process. Each call leaves one audit record. */
export class LocalClient implements ProxyClient {
  readonly #serving: Pick<Serving, 'runtime' | 'record'>;
  readonly #authorization: string | undefined;

  /** `authorization` names the agent, as `Proxy-Authorization` would. */
  constructor(serving: Pick<Serving, 'runtime' | 'record'>, authorization: string | undefined) {
    this.#serving = serving;
    this.#authorization = authorization;
  }

  get(target: Target, signal: AbortSignal): Promise<SiteResponse | Refused> {
    return this.#exchange('GET', target, signal, async (runtime, agent, context) => {
      const request = { agent, method: 'GET', target, headers: REQUEST_HEADERS };
      const response = await handle(runtime, request, context);
      if (response instanceof Refusal) return response;
      const { status, headers, body } = response;
      context.cancellation.onCancel((reason) => body.cancel(reason));
      const content = await readContent(response);
      if (content instanceof Refusal) return content;
      return { result: { status, headers, content }, status, bytes: content.bytes.length };
    });
  }

  check(target: Target, signal: AbortSignal): Promise<Verdict | Refused> {
    return this.#exchange('OPTIONS', target, signal, async (runtime, agent, context) => ({
      result: await checkUrl(runtime, target.href, agent, context),
      status: 200,
      bytes: 0,
    }));
  }

  async #exchange<Result>(
    method: string,
    target: Target,
    signal: AbortSignal,
    work: (runtime: Runtime, agent: Agent, context: Context) => Promise<Answer<Result> | Refusal>,
  ): Promise<Result | Refused> {
    signal.throwIfAborted();
    const runtime = this.#serving.runtime();
    const context = new Context(runtime, method);
    const { cancellation } = context;
    const cancel = (): void => cancellation.cancel(CLIENT_LEFT);
    const agent =
      refuseLongUrl(target.href, runtime.settings.limits.urlBytes) ??
      runtime.agents.identify(this.#authorization);

    signal.addEventListener('abort', cancel);
    const answer =
      agent instanceof Refusal
        ? agent
        : await cancellation.race(work(runtime, agent, context)).catch((error) => context.refusalFor(error));
    signal.removeEventListener('abort', cancel);

    const isRefused = answer instanceof Refusal;
    const isWhole = !cancellation.reason;
    this.#serving.record(
      context.recordOf({
        status: isWhole ? answer.status : undefined,
        refusal: isWhole && isRefused ? answer : undefined,
        isWhole,
        bytes: isRefused ? 0 : answer.bytes,
      }),
    );
    return isRefused ? { refusal: context.problemOf(answer) } : answer.result;
  }
}

/** A result, with what its audit record says of it. */
interface Answer<Result> {
  readonly result: Result;
  readonly status: number;
  readonly bytes: number;
}
