import type { Agent } from '../../routing/operator-rules.js';
import type { HeaderList } from '../../http/headers.js';
import type { Target } from '../../http/target.js';
import { checkUrl, type Verdict } from '../../queries/check.js';
import { CLIENT_LEFT, Context } from '../../pipeline/context.js';
import { handle } from '../../pipeline/handle.js';
import type { Runtime } from '../../pipeline/runtime.js';
import { Refusal, refuseLongUrl } from '../../refusal/refusal.js';
import type { Serving } from '../serving.js';
import { readContent } from './content.js';
import type { ProxyClient, Refused, SiteResponse } from './proxy.js';

/** A front end on the pipeline of a proxy in this process. Each call leaves one audit record. */
export class LocalClient implements ProxyClient {
  readonly #serving: Pick<Serving, 'runtime' | 'record'>;
  readonly #authorization: string | undefined;

  /** `authorization` names the agent, as `Proxy-Authorization` would. */
  constructor(serving: Pick<Serving, 'runtime' | 'record'>, authorization: string | undefined) {
    this.#serving = serving;
    this.#authorization = authorization;
  }

  get(target: Target, fields: HeaderList, signal: AbortSignal): Promise<SiteResponse | Refused> {
    return this.#exchange('GET', target, signal, async (runtime, agent, context) => {
      const request = { agent, method: 'GET', target, headers: fields };
      const response = await handle(runtime, request, context);
      if (response instanceof Refusal) return response;
      const { status, headers, body } = response;
      context.cancellation.onCancel((reason) => body.cancel(reason));
      const content = await readContent(response);
      if (content instanceof Refusal) return content;
      // A call that was cancelled is no longer there to close it.
      if (context.cancellation.reason) await content.spool.close();
      return { result: { status, headers, content }, status, bytes: content.spool.length, cut: content.cut };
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
        refusal: isWhole ? (isRefused ? answer : answer.cut) : undefined,
        isCut: !isRefused && answer.cut !== undefined,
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
  /** Why the body ended early, if it did. */
  readonly cut?: Refusal;
}
