import type { HttpResponse } from '../http/message.js';
import type { Send } from '../outbound/send.js';
import type { ScheduledOptions, Scheduler } from '../pacing/scheduler.js';
import type { WaitBudget } from '../pacing/wait-budget.js';
import type { Bill } from '../payment/bill.js';
import type { Gate } from '../policy/gate.js';
import type { Permit, TermsQuery } from '../policy/rule.js';
import { Refusal } from '../refusal/refusal.js';

export interface PageOptions extends ScheduledOptions {
  readonly wait: WaitBudget;
  readonly gate: Gate;
  readonly query: TermsQuery;
  readonly permit: Permit;
  /** `wait.waits` when the permit was given. */
  readonly waitsAtPermit: number;
  readonly bill: Bill | undefined;
}

export interface PageResponse extends HttpResponse {
  /** Present if the request waited, and was judged again before it went out. */
  readonly permit?: Permit;
}

/** Sends each page in its turn. The site's terms may change during a wait, so after one the page is judged again. */
export function withPageTurns(send: Send, scheduler: Scheduler): Send<PageOptions, PageResponse> {
  return async (request, options) => {
    const { kind, agent, cancellation, gate, query, wait, bill } = options;
    const { origin } = request.target;
    for (let { pace } = options.permit, isFirstTurn = true; ; isFirstTurn = false) {
      const { deadline, heldSince } = wait;
      const turn = await scheduler.acquire(origin, { kind, agent, deadline, heldSince, cancellation, pace });
      if (turn instanceof Refusal) return turn;
      wait.spend(turn.waitedMs);

      let permit: Permit | undefined = options.permit;
      let response: HttpResponse | Refusal | undefined;
      try {
        if (wait.waits > options.waitsAtPermit || !isFirstTurn) {
          // A licence that an earlier page linked gets the turn first.
          permit = isFirstTurn && gate.awaitsLicence(origin) ? undefined : await gate.confirm(query);
          // Midnight may have passed, and a payment counts for the day on which it is sent.
          const refusal = permit && (await bill?.renew());
          if (refusal) return refusal;
        }
        // Copying all of the options would add about 3 µs to each request.
        const { signer, protocol, onInterim, needsNewConnection, receipt } = options;
        const sending = {
          kind,
          cancellation,
          signer,
          protocol,
          onInterim,
          needsNewConnection,
          receipt,
          turn,
        };
        if (permit) response = await send(request, sending);
      } finally {
        const sharing = turn.release(response);
        if (sharing) await sharing;
      }
      if (response && 'body' in response)
        return permit === options.permit ? response : { ...response, permit };
      if (response && response.code !== 'back-off') return response;

      // Nothing was sent: the terms are in doubt, or a back-off began during the handshake. With the turn given up,
      // any document that the terms now name can be fetched.
      const ruling = await gate.rule(query);
      if (ruling instanceof Refusal) return ruling;
      pace = ruling.pace;
    }
  };
}
