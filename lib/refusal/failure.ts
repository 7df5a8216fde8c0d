import { Refusal } from './refusal.js';

/** A site, or the way to it, broke. */
export class UpstreamFailure extends Refusal {
  /** `cause` is a clause in our own words: an error's message can hold names that a site chose. */
  constructor(
    readonly cause: string,
    readonly isTimeout = false,
  ) {
    super(isTimeout ? 'upstream-timeout' : 'upstream-failed', `The request to the site failed: ${cause}.`);
  }
}

export const NO_ANSWER = new UpstreamFailure('no answer came in time', true);
export const STALLED = new UpstreamFailure('the answer stalled', true);
export const CONNECTION_BROKEN = new UpstreamFailure('the connection was closed or reset');

const TIMEOUTS: [RegExp, string][] = [
  [/^ETIMEDOUT$/, 'the connection timed out'],
  [/^UND_ERR_HEADERS_TIMEOUT$/, NO_ANSWER.cause],
  [/^UND_ERR_BODY_TIMEOUT$/, STALLED.cause],
];

const CAUSES: [RegExp, string][] = [
  [/^(ENOTFOUND|ENODATA)$/, 'DNS has no address for the host name'],
  [/^EAI_/, 'the DNS lookup failed'],
  [/^ECONNREFUSED$/, 'the connection was refused'],
  [/^E(HOST|NET)UNREACH$|^EADDRNOTAVAIL$/, 'the network has no route to the host'],
  [/^ERR_TLS_CERT_ALTNAME_INVALID$/, 'the TLS certificate is for another host name'],
  [/^CERT_(HAS_EXPIRED|NOT_YET_VALID)$/, 'the TLS certificate is out of date'],
  [
    /CERT|^UNABLE_TO_|^INVALID_(CA|PURPOSE)$|CRL|^PATH_LENGTH_|^UNSPECIFIED$/,
    'the TLS certificate is not trusted',
  ],
  [/^ERR_(SSL|OSSL|TLS)_|^EPROTO$/, 'no TLS session could be agreed'],
  [/^HPE_INVALID_EOF_STATE$|CONTENT_LENGTH_MISMATCH$/, 'the answer was cut short'],
  [/^(UND_ERR_HEADERS|HPE_HEADER)_OVERFLOW$/, "the answer's header fields are too large"],
  [/^HPE_|^HTTPParserError$/, 'the answer is not valid HTTP'],
  [/^Z_|^ERR__?(ERROR|BROTLI)/, 'the compressed body is damaged'],
];

/** Errors of sockets and streams. Any other, such as a TypeError, is a fault of the proxy's own. */
const BROKEN_CONNECTION = /^E[A-Z]+$|^ERR_(SOCKET|STREAM)_|^UND_ERR_(SOCKET|INFO|ABORTED|DESTROYED)$/;

/** The refusal for an error that says that no file descriptor was free; otherwise `undefined`. */
export function descriptorShortage(error: unknown): Refusal | undefined {
  const code = (error as NodeJS.ErrnoException | undefined)?.code;
  if (code !== 'EMFILE' && code !== 'ENFILE') return undefined;
  return new Refusal('overloaded', 'The proxy has run out of file descriptors.', { retryAfter: 1 });
}

/** The refusal for an error that came from the network. An error of the proxy's own is returned as it is. */
export function classifyError(error: Error): Refusal | Error {
  const shortage = descriptorShortage(error);
  if (shortage) return shortage;
  const label = (error as NodeJS.ErrnoException).code ?? error.name;
  const timeout = TIMEOUTS.find(([pattern]) => pattern.test(label))?.[1];
  const cause = timeout ?? CAUSES.find(([pattern]) => pattern.test(label))?.[1];
  if (cause) return new UpstreamFailure(cause, timeout !== undefined);
  return BROKEN_CONNECTION.test(label) ? CONNECTION_BROKEN : error;
}

/** For a `catch` around network work: it throws again what is not the network's doing. */
export function failureOf(error: unknown): Refusal {
  const failure = error instanceof Error ? classifyError(error) : error;
  if (failure instanceof Refusal) return failure;
  throw failure;
}
