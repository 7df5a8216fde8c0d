import type { ServerResponse } from 'node:http';
import { PROBLEM_PREFIX, PROBLEM_STATUS, type ProblemCode } from '../identity/enrolment/protocol.js';

/** The hub's "no" to an edge. It is returned, never thrown. */
export class HubProblem {
  constructor(
    readonly code: ProblemCode,
    readonly detail: string,
    /** `keyId` names the key that a 401 is about. */
    readonly extra: { readonly keyId?: string; readonly retryAfter?: number } = {},
  ) {}

  /** As RFC 9457 problem details. */
  send(response: ServerResponse): void {
    const { code, detail, extra } = this;
    const status = PROBLEM_STATUS[code];
    response
      .writeHead(status, {
        'Content-Type': 'application/problem+json',
        'Cache-Control': 'no-store',
        ...(status === 401 && { 'WWW-Authenticate': 'Signature realm="goodguest hub"' }),
        ...(extra.retryAfter && { 'Retry-After': extra.retryAfter }),
        // What is left of the body is never read.
        ...(code === 'too-large' && { Connection: 'close' }),
      })
      .end(JSON.stringify({ type: PROBLEM_PREFIX + code, code, status, detail, ...extra }));
  }
}
