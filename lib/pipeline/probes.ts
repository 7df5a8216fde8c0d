import { randomUUID } from 'node:crypto';
import { type AuditRecord, redactRecord } from '../audit/record.js';
import type { HttpRequest, HttpResponse } from '../http/message.js';
import { type Send, type SendOptions, STALE_CONNECTION } from '../outbound/send.js';
import type { IdentityHeaders } from '../outbound/signer.js';
import { Refusal } from '../refusal/refusal.js';

export type RecordProbe = (record: AuditRecord) => void;

/** The record of a request that a site saw, and that no agent's record stands for. */
export function probeRecord(
  probe: string,
  { method, target }: HttpRequest,
  identity: IdentityHeaders | undefined,
  result: HttpResponse | Refusal,
  sentAt: number,
): AuditRecord {
  const refusal = result instanceof Refusal ? result : undefined;
  return redactRecord({
    time: new Date(sentAt).toISOString(),
    id: randomUUID(),
    method,
    url: target.href,
    outcome: refusal ? 'failed' : 'allowed',
    status: result.status,
    code: refusal?.code,
    detail: refusal?.detail,
    keyId: identity?.keyId,
    nonce: identity?.nonce,
    probe,
    bytes: 0,
    ms: Date.now() - sentAt,
  });
}

/** Records each request that goes out as the proxy's own, of the kind `probe`. */
export function withProbeRecords<Options extends SendOptions>(
  send: Send<Options>,
  probe: string,
  record: RecordProbe,
): Send<Options> {
  return async (request, options) => {
    let finish: ((result: HttpResponse | Refusal) => void) | undefined;
    const response = await send(request, {
      ...options,
      onSent(identity) {
        const sentAt = Date.now();
        finish?.(STALE_CONNECTION);
        finish = (result) => record(probeRecord(probe, request, identity, result, sentAt));
        options.onSent?.(identity);
      },
    });
    finish?.(response);
    return response;
  };
}
