import type { Send, SendOptions } from '../outbound/send.js';
import { Refusal } from '../refusal/refusal.js';
import type { Pacer, Turn, TurnOptions } from './pacer.js';
import type { Slots } from './slots.js';

export interface PacedOptions extends SendOptions, TurnOptions {
  /** Called after any wait, just before the request is sent. A refusal stops it. */
  readonly afterWait?: (waitedMs: number) => Promise<Refusal | undefined>;
}

/** Sends each request in its host's turn and, for a page, in one of its host's slots. */
export function withPacing(send: Send, pacer: Pacer, slots: Slots): Send<PacedOptions> {
  return async (request, options) => {
    const { origin } = request.target;
    const isPage = options.kind === 'page';
    let turn: Turn | Refusal | undefined;
    let holdsSlot = false;
    try {
      turn = await pacer.turn(origin, options);
      if (turn instanceof Refusal) return turn;
      let waitedMs = turn?.waitedMs;
      holdsSlot = isPage && slots.take(origin.authority);
      if (isPage && !holdsSlot) {
        // The turn must not be held up meanwhile, and the response that frees a slot may ask for a pause.
        turn?.giveUp();
        const refusal = await slots.wait(origin.authority, options.cancellation);
        if (refusal) return refusal;
        holdsSlot = true;
        turn = await pacer.turn(origin, options);
        if (turn instanceof Refusal) return turn;
        waitedMs = (waitedMs ?? 0) + (turn?.waitedMs ?? 0);
      }
      const refusal = waitedMs === undefined ? undefined : await options.afterWait?.(waitedMs);
      if (refusal) return refusal;

      const response = await send(request, turn ? usingTurn(options, turn) : options);
      if (response instanceof Refusal) return response;
      // The slot is kept until the response has been judged, so that the next request knows what it said.
      if (holdsSlot) response.body.onClose(() => slots.release(origin.authority));
      holdsSlot = false;
      await pacer.observe(origin, response, isPage);
      return response;
    } finally {
      if (!(turn instanceof Refusal)) turn?.giveUp();
      if (holdsSlot) slots.release(origin.authority);
    }
  };
}

function usingTurn(options: SendOptions, turn: Turn): SendOptions {
  return {
    ...options,
    onSent(identity) {
      turn.use();
      options.onSent?.(identity);
    },
  };
}
