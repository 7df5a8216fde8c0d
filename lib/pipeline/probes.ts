import { randomUUID } from 'node:crypto';
import { type AuditRecord, redactRecord } from '../audit/record.js';
import type { HttpRequest, HttpResponse } from '../http/message.js';
import { Receipt, type Send } from '../outbound/send.js';
import { Refusal } from '../refusal/refusal.js';

export type RecordProbe = (record: AuditRecord) => void;

/** The record of a request that a site saw, and that no agent's record stands for. */
export function probeRecord(
  probe: string,
  { method, target }: HttpRequest,
  { identity, sentAt = 0 }: Receipt,
  result: HttpResponse | Refusal,
): AuditRecord {
  const refusal = result instanceof Refusal ? result : undefined;
  const ms = Math.round(performance.now() - sentAt);
  return redactRecord({
    time: new Date(Date.now() - ms).toISOString(),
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
    ms,
  });
}

/** Records each request that goes out as the proxy's own, of the kind `probe`. */
export function withProbeRecords(send: Send, probe: string, record: RecordProbe): Send {
  return async (request, options) => {
    const receipt = new Receipt();
    const response = await send(request, { ...options, receipt });
    if (receipt.isSent) record(probeRecord(probe, request, receipt, response));
    return response;
  };
}
