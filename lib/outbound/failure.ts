import { Refusal } from '../refusal/refusal.js';

/** A site, or the way to it, broke. */
export class Failure extends Refusal {
  /** `cause` is a clause in our own words: an error's message can hold names that a site chose. */
  constructor(
    readonly cause: string,
    readonly isTimeout = false,
  ) {
    super(isTimeout ? 'upstream-timeout' : 'upstream-failed', `The request to the site failed: ${cause}.`);
  }
}

const TIMEOUTS: [RegExp, string][] = [
  [/^ETIMEDOUT$/, 'the connection timed out'],
  [/^UND_ERR_HEADERS_TIMEOUT$/, 'no answer came in time'],
  [/^UND_ERR_BODY_TIMEOUT$/, 'the answer stalled'],
];

const CAUSES: [RegExp, string][] = [
  [/^(ENOTFOUND|ENODATA)$/, 'DNS has no address for the host name'],
  [/^EAI_/, 'the DNS lookup failed'],
  [/^ECONNREFUSED$/, 'the connection was refused'],
  [/^E(HOST|NET)UNREACH$|^EADDRNOTAVAIL$/, 'the network has no route to the host'],
  [/^ERR_TLS_CERT_ALTNAME_INVALID$/, 'the TLS certificate is for another host name'],
  [/^CERT_(HAS_EXPIRED|NOT_YET_VALID)$/, 'the TLS certificate is out of date'],
  [/CERT|^UNABLE_TO_|^INVALID_(CA|PURPOSE)$/, 'the TLS certificate is not trusted'],
  [/^ERR_(SSL|TLS)_|^EPROTO$/, 'no TLS session could be agreed'],
  [/^HPE_INVALID_EOF_STATE$|CONTENT_LENGTH_MISMATCH$/, 'the answer was cut short'],
  [/^HPE_|^HTTPParserError$/, 'the answer is not valid HTTP'],
  [/^UND_ERR_HEADERS_OVERFLOW$/, "the answer's header fields are too large"],
  [/^Z_|^ERR__?(ERROR|BROTLI)/, 'the compressed body is damaged'],
];

export function failureOf(error: unknown): Refusal {
  if (error instanceof Refusal) return error;
  const { code, name } = error as NodeJS.ErrnoException;
  const label = code ?? name;
  if (label === 'EMFILE' || label === 'ENFILE') {
    return new Refusal('overloaded', 'The proxy has run out of file descriptors.', { retryAfter: 1 });
  }
  const timeout = TIMEOUTS.find(([pattern]) => pattern.test(label))?.[1];
  const cause = timeout ?? CAUSES.find(([pattern]) => pattern.test(label))?.[1];
  return new Failure(cause ?? 'the connection was closed or reset', timeout !== undefined);
}
