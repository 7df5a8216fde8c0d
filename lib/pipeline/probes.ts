import { randomUUID } from 'node:crypto';
import { type AuditRecord, RECORD_VERSION, redactRecord } from '../audit/record.js';
import type { HttpRequest, HttpResponse } from '../http/message.js';
import { Receipt, type Send } from '../outbound/send.js';
import { Refusal } from '../refusal/refusal.js';

export type RecordProbe = (record: AuditRecord) => void;

/** Records a request that a site saw and that no agent's record covers: a probe, or an attempt that is made again. */
export function recordSend(
  record: RecordProbe,
  { method, target }: HttpRequest,
  { identity, sentAt }: Receipt,
  result: HttpResponse | Refusal,
  { probe, parent }: Pick<AuditRecord, 'probe' | 'parent'>,
): void {
  if (sentAt === undefined) return;
  const refusal = result instanceof Refusal ? result : undefined;
  const ms = Math.round(performance.now() - sentAt);
  const fields: AuditRecord = {
    version: RECORD_VERSION,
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
    parent,
  };
  record(redactRecord(fields));
}

/** Records each request that goes out as the proxy's own, of the kind `probe`. */
export function withProbeRecords(send: Send, probe: string, record: RecordProbe): Send {
  return async (request, options) => {
    const receipt = new Receipt();
    const response = await send(request, { ...options, receipt });
    recordSend(record, request, receipt, response, { probe });
    return response;
  };
}
