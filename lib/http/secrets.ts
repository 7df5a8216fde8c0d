// What counts as a secret: for records and reports, for the cache, and for the fallback to plain HTTP.
import { unescape } from 'node:querystring';
import type { HeaderList } from './headers.js';
import { hasOwnPayment, type HttpRequest, isFromShim } from './message.js';

const REDACTED = 'REDACTED';

/** Names are matched in lower case, with a space between their words. */
const SECRET_NAME = anyOf(
  /secret(?!ar)|pass ?(?:word|wd|phrase|code)|credential|signature|authori[sz]ation|authentication|bearer|jwt|csrf|xsrf/,
  /(?:api|access|auth|private)key|(?:api|access|auth) ?token|sess(?:ion)? ?id|saml ?(?:response|art)|code ?verifier/,
  /(?:access|auth|device|reset|invite|verif\w+|confirm\w*|activation|login|recovery|mfa) ?code/,
  /(?:token|pwd|(?<!\b(?:mon|don|tur|hoc|joc|whis|hot|turn|lac|mic|san|sort ?))key)\b/,
  /\b(?:o?auth|(?:user)?passw?|ps?wd?|creds?|sig|hmac|t?otp|assertion|cookie(?! [a-z]))\b/,
);
/** These also name ordinary things, as in `code=US`, so they count only with a long value. */
const AMBIGUOUS_NAME = /^(?:code|ticket|app ?id|sid|tokens|tok|tkn|ak|sk|sign) ?$|\bsess\b|session\b/m;
const MIN_AMBIGUOUS_LENGTH = 8;

const KNOWN_TOKEN = anyOf(
  /sk-(?:(?:proj|ant|svcacct|admin|or)-[\w-]{20,}|\w{20,})/, // OpenAI, Anthropic and others
  /(?:[sr]k_(?:live|test)|gh[pousr]|github_pat)_\w{16,}/, // Stripe, GitHub
  /(?:hf|npm|gsk|whsec|shpat)_[A-Za-z\d]{30,}/, // Hugging Face, npm, Groq, Stripe, Shopify
  /(?:glpat-|xox[abeprs]-|pypi-AgE|AIza|ya29\.)[\w.-]{16,}/, // GitLab, Slack, PyPI, Google
  /A[KS]IA[A-Z\d]{16}\b/, // AWS
  /SG\.[\w-]{16,}\.[\w-]{16,}/, // SendGrid
  /bot\d+:(?!\d+\b)[\w-]+/, // Telegram
  /T[A-Z\d]{8,}\/B[A-Z\d]{8,}\/\w{20,}|webhooks\/\d+\/[\w-]{30,}/, // Slack's and Discord's webhooks
  /Bearer[+ ][\w.~+/-]{16,}|Basic[+ ](?=[\w+/]*\d)[\w+/]{16,}/,
);
/** Stopping at the next `eyJ` keeps the search linear. */
const JWT = /eyJ(?:(?!eyJ)[\w-]){7,}(?:\.[\w-]*){2,4}/;
/** An address in the next parameter, as in `url=https://a.example&email=me@b.example`, is no userinfo. */
const USERINFO = /:\/\/(?![\w.-]+(?::\d+)?&)[^/?#]+@/g;
/** A random value after a segment that names it, as in `/api_key/0123456789abcdef`. `0x` begins a public address. */
const NAMED_SEGMENT =
  /(\/(?:(?:api|access|auth)[_-]?)?(?:key|token|secret)\/)(?!0x)(?:(?=[a-z]*\d)[a-z\d]{16}|[\da-f]{8}-[\da-f]{4}-)[\w-]*/gi;
const TOKEN_SHAPE = new RegExp(`${JWT.source}|\\b(?:${KNOWN_TOKEN.source})`, 'g');
/** Few URLs match, and this one search spares the rest a replacement for each shape. */
const ANY_SHAPE = new RegExp(anyOf(USERINFO, TOKEN_SHAPE, NAMED_SEGMENT).source, 'i');

/** `name=` in a path, a query or a fragment, or `"name":"` in JSON, with either kind of quote. The separator is quicker to find. */
const NAME = /(=|":[\s+]*"|':[\s+]*')(?<=([\w.%+[\]-]+)\1)/g;
const QUERY_VALUE = /.*?(?=[&#]|;[\w.-]+=|$)/sy;
const PATH_VALUE = /[^;/?#]*/y;
const QUOTED_VALUE = /(?<=(["']))(?:(?!\1)[^\\]|\\.)*/sy;
const MAX_NESTING = 4;
/** Matches any text that `redact` could change. `NAME` comes first, since it refers to its own first group. */
const MAY_HOLD_SECRET = new RegExp(`%|${anyOf(NAME, ANY_SHAPE).source}`, 'i');

/**
 * The headers that say nothing of who is asking, and those that the proxy does not forward. An API may give its
 * key any name, so every other header may be a secret.
 */
const HARMLESS_NAMES = anyOf(
  /accept(?:-(?:charset|encoding|language))?|user-agent|from|host|origin|referer|prefer|priority|dnt/,
  /cache-control|pragma|range|if-(?:match|none-match|range|(?:un)?modified-since)|content-(?:length|type)/,
  /connection|keep-alive|te|upgrade|http2-settings|expect|max-forwards|git-protocol|a-im|icy-metadata/,
  /sec-(?:(?:fetch|ch)-.+|gpc|purpose|websocket-(?:key|version|extensions))|purpose|upgrade-insecure-requests/,
  /x-requested-with|access-control-request-.+|service-worker|save-data|device-memory|viewport-width|dpr|downlink|ect|rtt/,
  /traceparent|tracestate|sentry-trace|b3|x-b3-.+|x-datadog-.+|x-cloud-trace-context|content-telemetry-id/,
  /npm-(?:auth-type|command|in-ci|scope|session)|pacote-.+/,
  // Whatever labels or counts single requests, as `X-Request-Id` and `X-Amzn-Trace-Id` do.
  /(?:x-)?(?:amzn-)?(?:req(?:uest)?|correlation|trace|span|retry|attempt)-?(?:id|num(?:ber)?|count)/,
  /(?:proxy|goodguest|x-forwarded)-.+|forwarded|via|x-real-ip|crawler-.*price|signature(?:-input|-agent)?/,
);
const HARMLESS_HEADER = new RegExp(`^(?:${HARMLESS_NAMES.source})$`);
/** The words by which a header says who is asking, or pays. */
const PERSONAL_NAME = anyOf(
  /user|account|tenant|customer|client|member|subscri|session|login|e ?mail|identity|profile|visitor|device|payment/,
  /\b(?:uid|org|organi[sz]ation|team|workspace|project|role|owner)(?:id)?\b/,
);
/** Response headers that look like a secret or a holder of one, and are the same for every client. */
const PUBLIC_RESPONSE_HEADER = /^(?:access-control-|accept-|public-|report)|-policy|(?:cache|surrogate)-key/;

/** A URL, or a part of one, with `REDACTED` in place of each secret. All else stays byte for byte. */
export function redactUrl(url: string): string {
  return redact(url, 0);
}

/** The same for a sentence that may quote URLs. */
export function redactText(text: string): string {
  return MAY_HOLD_SECRET.test(text) ? text.replace(/(?<!\S)[^\s/]*\/\S*/g, redactUrl) : text;
}

export function hasSecret(url: string): boolean {
  return redactUrl(url) !== url;
}

/** It has a body, or something that may be a secret. */
export function isSensitive(request: HttpRequest): boolean {
  return unknownHeaders(request.headers).length > 0 || isPersonal(request, []);
}

/**
 * It must not go over plain HTTP. Any other client may have written `http://` only to avoid a tunnel, but a shim
 * says when it means https. So its cookies and forms may go as they would direct, and only a named secret may not.
 */
export function needsTls(request: HttpRequest): boolean {
  if (!isFromShim(request.headers)) return isSensitive(request);
  return hasCredentials(request) || hasOwnPayment(request) || hasSecret(request.target.path);
}

/** The names of the headers that are not known to be harmless. */
export function unknownHeaders(headers: HeaderList): string[] {
  const names: string[] = [];
  headers.forEach((name) => HARMLESS_HEADER.test(name) || names.push(name));
  return names;
}

/** It has a body or a secret, or one of its `unknown` headers says who is asking. Its answer is for nobody else. */
export function isPersonal({ target, headers, body }: HttpRequest, unknown: readonly string[]): boolean {
  const saysWho = (name: string): boolean =>
    PERSONAL_NAME.test(wordsOf(name)) || isSecretField(name, headers.get(name) ?? '');
  const referer = headers.get('referer');
  return (
    body !== undefined ||
    hasSecret(target.path) ||
    (referer !== undefined && hasSecret(referer)) ||
    unknown.some(saysWho)
  );
}

/** A response has a header that is named like a secret, or that holds one. */
export function holdsSecret(headers: HeaderList): boolean {
  return headers
    .entries()
    .some(([name, value]) => !PUBLIC_RESPONSE_HEADER.test(name) && isSecretField(name, value));
}

/** It has a header that is named like an API's key. Browsers send cookies to any site, so those do not count. */
export function hasCredentials({ headers }: HttpRequest): boolean {
  return headers
    .entries()
    .some(([name]) => name !== 'cookie' && !HARMLESS_HEADER.test(name) && SECRET_NAME.test(wordsOf(name)));
}

function isSecretField(name: string, value: string): boolean {
  return SECRET_NAME.test(wordsOf(name)) || hasSecret(value);
}

function redact(text: string, nesting: number): string {
  const redacted = ANY_SHAPE.test(text)
    ? redactParameters(text.replace(USERINFO, `://${REDACTED}@`))
        .replace(TOKEN_SHAPE, REDACTED)
        .replace(NAMED_SEGMENT, `$1${REDACTED}`)
    : redactParameters(text);
  if (!redacted.includes('%')) return redacted;
  // An encoded part may be a URL or JSON with secrets of its own.
  return redacted.replace(/[^?&;#=]+/g, (part) => {
    const decoded = unescape(part);
    if (decoded === part) return part;
    const inner = nesting < MAX_NESTING ? redact(decoded, nesting + 1) : REDACTED;
    if (inner === decoded) return part;
    const encoded = encodeURIComponent(inner.toWellFormed());
    return part.includes('/') ? encoded.replace(/%2F|%3A/g, decodeURIComponent) : encoded;
  });
}

function redactParameters(text: string): string {
  let pathEnd: number | undefined;
  let redacted = '';
  let copied = 0;
  NAME.lastIndex = 0;
  for (let match; (match = NAME.exec(text));) {
    const [, separator, name = ''] = match;
    const words = wordsOf(name);
    const minLength = SECRET_NAME.test(words) ? 1 : AMBIGUOUS_NAME.test(words) ? MIN_AMBIGUOUS_LENGTH : 0;
    if (minLength === 0) continue;
    pathEnd ??= text.search(/[?#]|$/);
    const isInPath = match.index < pathEnd && text[match.index - name.length - 1] === ';';
    const value = separator !== '=' ? QUOTED_VALUE : isInPath ? PATH_VALUE : QUERY_VALUE;
    const start = (value.lastIndex = NAME.lastIndex);
    value.test(text);
    if (value.lastIndex - start < minLength) continue;
    redacted += text.slice(copied, start) + REDACTED;
    copied = NAME.lastIndex = value.lastIndex;
  }
  return redacted + text.slice(copied);
}

/** `user[apiKey]` gives `user api key`. Capitals may be arbitrary, so the name follows unsplit: `user apikey`. */
function wordsOf(name: string): string {
  if (/^[a-z]+$/.test(name)) return name;
  const unsplit = unescape(name).replace(/[^a-z]+/gi, ' ');
  const split = unsplit.replace(/(?<=[a-z])(?=[A-Z])/g, ' ');
  return (split === unsplit ? unsplit : `${split}\n${unsplit}`).toLowerCase();
}

function anyOf(...patterns: RegExp[]): RegExp {
  return new RegExp(patterns.map(({ source }) => source).join('|'));
}
