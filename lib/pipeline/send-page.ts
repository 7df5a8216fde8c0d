import type { HttpResponse } from '../http/message.js';
import type { Send, SendOptions } from '../outbound/send.js';
import type { Scheduler } from '../pacing/scheduler.js';
import type { Bill } from '../payment/bill.js';
import type { Gate } from '../policy/gate.js';
import type { Permit, TermsQuery } from '../policy/rule.js';
import { Refusal } from '../refusal/refusal.js';

export interface PageOptions extends SendOptions {
  readonly agent: string | undefined;
  readonly gate: Gate;
  readonly query: TermsQuery;
  readonly permit: Permit;
  /** `query.wait.waits` when the permit was given. */
  readonly waitsAtPermit: number;
  readonly bill: Bill | undefined;
}

export interface PageResponse extends HttpResponse {
  /** The one that the request went out under, if it waited and was judged again. */
  readonly permit?: Permit;
}

/** Sends each page in its turn. The site's terms may change during a wait, so after one the page is judged again. */
export function withPageTurns(send: Send, scheduler: Scheduler): Send<PageOptions, PageResponse> {
  return async (request, options) => {
    const { kind, cancellation, protocol, needsNewConnection, receipt, onInterim, agent, gate, query } =
      options;
    const { origin } = request.target;
    const { wait } = query;
    for (let { pace } = options.permit, isFirstTurn = true; ; isFirstTurn = false) {
      const turn = await scheduler.acquire(origin, {
        kind,
        agent,
        deadline: wait.deadline,
        cancellation,
        pace,
      });
      if (turn instanceof Refusal) return turn;
      wait.spend(turn.waitedMs);

      let permit: Permit | undefined = options.permit;
      let response: HttpResponse | Refusal | undefined;
      try {
        if (wait.waits > options.waitsAtPermit || !isFirstTurn) {
          permit = isFirstTurn && gate.awaitsLicence(origin) ? undefined : await gate.confirm(query);
          // Midnight may have passed, and a payment counts for the day on which it is sent.
          const refusal = permit && (await options.bill?.renew());
          if (refusal) return refusal;
        }
        if (permit)
          response = await send(request, {
            kind,
            cancellation,
            protocol,
            needsNewConnection,
            receipt,
            onInterim,
            turn,
          });
      } finally {
        const sharing = turn.release(response);
        if (sharing) await sharing;
      }
      // The transport gives `back-off` for one that began while it was connecting, and has sent nothing.
      if (response instanceof Refusal && response.code !== 'back-off') return response;
      if (response && 'body' in response)
        return permit === options.permit ? response : { ...response, permit };

      // With the turn given up, any document that the terms now name can have it.
      const ruling = await gate.rule(query);
      if (ruling instanceof Refusal) return ruling;
      pace = ruling.pace;
    }
  };
}
