// What a result says in the proxy's own voice. Each value that a site chose is held to a narrow form.
import { STATUS_CODES } from 'node:http';
import { parseDictionary, parseList } from 'structured-headers';
import type { HeaderList } from '../../http/headers.js';
import { parseUrl } from '../../http/target.js';
import { clip } from '../../refusal/refusal.js';
import type { SiteResponse } from './proxy.js';

/** For any status but success. The site's own reason phrase is prose, and is left out. */
export function statusNotes({ status, headers }: SiteResponse): string[] {
  if (status < 300) return [];
  const retryAfter = headers.first('retry-after') ?? '';
  const seconds = /^\d{1,9}$/.test(retryAfter)
    ? Number(retryAfter)
    : Math.ceil((Date.parse(retryAfter) - Date.now()) / 1000);
  const name = `${status} ${STATUS_CODES[status] ?? ''}`.trim();
  return [
    `Status: the site itself answered ${name}. The proxy did not refuse the request.`,
    seconds > 0 && `Retry: the site asks for a pause of ${seconds} s.`,
    headers.first('cf-mitigated') === 'challenge' &&
      'Challenge: the site sent a test for browsers in place of the page. Use another source.',
  ].filter((note) => note !== false);
}

export function licenceNotes(headers: HeaderList): string[] {
  return parseList(headers.get('goodguest-licence') ?? '').map(([url, parameters]) => {
    const standard = urlOf(parameters.get('standard'));
    const licence = `Licence: ${urlOf(url) ?? 'stated by the page'}${standard ? ` (${standard})` : ''}`;
    return parameters.has('attribution')
      ? `${licence}\nAttribution: required. Credit the source, with its URL, wherever you use this content.`
      : licence;
  });
}

export function paymentNotes(headers: HeaderList): string[] {
  const paid = priceOf(headers.get('goodguest-paid'));
  const asked = priceOf(headers.get('goodguest-payment'));
  return [
    paid && `Paid: ${paid}, once for all slices. Fetching it anew may cost that again.`,
    asked &&
      `Price: the site asks for ${asked}, which was not paid. Tell the operator, or use another source.`,
  ].filter((note) => note !== undefined);
}

export function describeFile({ headers, content }: SiteResponse): string {
  const length = headers.has('content-encoding') ? undefined : headers.first('content-length');
  const type = /^[\w.+-]{1,20}\/[\w.+-]{1,80}$/.test(content.type ?? '') ? content.type : 'unknown';
  return `a file of type ${type}${/^\d{1,15}$/.test(length ?? '') ? `, ${length} bytes long` : ''}`;
}

function urlOf(value: unknown): string | undefined {
  const url = typeof value === 'string' ? parseUrl(value) : undefined;
  return url && clip(url.href);
}

function priceOf(field: string | undefined): string | undefined {
  if (field === undefined) return undefined;
  const members = parseDictionary(field);
  const member = (name: string, form: RegExp): string | undefined =>
    form.exec(String(members.get(name)?.[0] ?? ''))?.[0];
  const amount = member('amount', /^[\d.]{1,40}$/);
  const price = amount ? `${amount} ${member('currency', /^\w{1,44}$/) ?? ''}`.trim() : 'an unstated amount';
  return `${price} (scheme: ${member('scheme', /^[\w-]{1,20}$/) ?? 'unknown'})`;
}
