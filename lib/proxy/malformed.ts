import type { Socket } from 'node:net';
import type { Settings } from '../config/schema.js';
import { Refusal } from '../refusal/refusal.js';
import { badRequest } from './receive.js';

const TLS_HANDSHAKE = 0x16;

/** The refusal for input that Node's parser rejects; none if the client has simply gone, or never spoke. */
export function refuseMalformed(
  { code = '', rawPacket, reason }: NodeJS.ErrnoException & { rawPacket?: Buffer; reason?: string },
  socket: Socket,
  { headBytes, clientHeadSeconds }: Settings['limits'],
): Refusal | undefined {
  if (!socket.writable || socket.bytesRead === 0 || code === 'HPE_INVALID_EOF_STATE') return undefined;
  if (code === 'HPE_HEADER_OVERFLOW') {
    const detail = `The request line and header fields are larger than ${headBytes} bytes (limits.headBytes).`;
    return new Refusal('bad-request', detail, { status: 431 });
  }
  if (code === 'ERR_HTTP_REQUEST_TIMEOUT') {
    return badRequest(
      `The request's head did not arrive within ${clientHeadSeconds} s (limits.clientHeadSeconds).`,
    );
  }
  if (!code.startsWith('HPE_')) return undefined;
  return rawPacket?.[0] === TLS_HANDSHAKE
    ? badRequest('The client began TLS, and the proxy reads plain HTTP only. Give its address with http://.')
    : badRequest(`The request is not valid HTTP/1.1 (${reason ?? code}).`);
}
