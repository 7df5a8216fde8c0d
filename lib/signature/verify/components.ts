import {
  type InnerList,
  isInnerList,
  type Item,
  type Parameters,
  parseDictionary,
  parseList,
  serializeDictionary,
  serializeInnerList,
  serializeItem,
  serializeList,
} from 'structured-headers';
import type { HeaderList } from '../../http/headers.js';
import { clip } from '../../refusal/refusal.js';
import type { Component } from '../base.js';
import { VerifyFailure } from './failure.js';
import { normalAuthority, parseField, type RequestMessage, type SignedMessage } from './message.js';

const MAX_COMPONENTS = 32;
const FIELD_PARAMETERS = ['req', 'key', 'sf', 'bs'];

/** The value of each covered component (RFC 9421 §2.5). */
export function rebuildComponents(
  covered: readonly Item[],
  message: SignedMessage,
): Component[] | VerifyFailure {
  if (covered.length > MAX_COMPONENTS) {
    return new VerifyFailure('components', `The signature covers more than ${MAX_COMPONENTS} components.`);
  }
  const components = new Map<string, string>();
  for (const item of covered) {
    const identifier = serializeItem(item);
    const value = components.has(identifier)
      ? componentFailure('it is listed twice')
      : componentValue(item, message);
    // A line break in a value would let it pose as further lines of the base.
    const checked =
      typeof value === 'string' && /[^\t -~]/.test(value) ? componentFailure('it is not plain ASCII') : value;
    if (checked instanceof VerifyFailure) {
      return new VerifyFailure('components', `Cannot rebuild ${clip(identifier)}: ${checked.detail}.`);
    }
    components.set(identifier, checked);
  }
  return [...components];
}

function serializeMember(member: Item | InnerList): string {
  return isInnerList(member) ? serializeInnerList(member) : serializeItem(member);
}

function componentFailure(reason: string): VerifyFailure {
  return new VerifyFailure('components', reason);
}

function componentValue([name, parameters]: Item, message: SignedMessage): string | VerifyFailure {
  if (typeof name !== 'string' || name !== name.toLowerCase()) {
    return componentFailure('the name of a component is a quoted string in lower case');
  }
  const isDerived = name.startsWith('@');
  const known = !isDerived ? FIELD_PARAMETERS : name === '@query-param' ? ['req', 'name'] : ['req'];
  const unknown = [...parameters.keys()].find((parameter) => !known.includes(parameter));
  if (unknown) return componentFailure(`its parameter ${clip(unknown)} is not supported`);

  let source = message;
  if (parameters.has('req')) {
    if (!('request' in message)) return componentFailure('only a signature on a response may use req');
    source = message.request;
  }
  if (!isDerived) return fieldValue(name, parameters, source.fields);
  if (!('request' in source)) return derivedValue(name, parameters, source);
  return name === '@status'
    ? String(source.status)
    : componentFailure('in a response it needs the req parameter');
}

/** RFC 9421 §2.2. */
function derivedValue(name: string, parameters: Parameters, request: RequestMessage): string | VerifyFailure {
  const { method, scheme, target } = request;
  const authority = request.authority && normalAuthority(request.authority, scheme);
  const [path, query = ''] = target?.split(/\?(.*)/s) ?? [];
  const fromTarget = (value: string | VerifyFailure): string | VerifyFailure =>
    target === undefined ? componentFailure("the request's URL was not given") : value;

  switch (name) {
    case '@method':
      return method ?? componentFailure("the request's method was not given");
    case '@scheme':
      return scheme;
    case '@authority':
      return authority || componentFailure('the request has no Host');
    case '@target-uri':
      return authority
        ? fromTarget(`${scheme}://${authority}${target}`)
        : componentFailure('the request has no Host');
    case '@request-target':
      return fromTarget(target ?? '');
    case '@path':
      return fromTarget(path || '/');
    case '@query':
      return fromTarget(`?${query}`);
    case '@query-param':
      return fromTarget(queryParameter(query, parameters.get('name')));
    default:
      return componentFailure('a request has no such component');
  }
}

/** RFC 9421 §2.2.8: names and values are decoded as a form's are, then encoded again in one spelling. */
function queryParameter(query: string, wanted: unknown): string | VerifyFailure {
  const encode = (text: string): string =>
    new URLSearchParams({ '': text }).toString().slice(1).replaceAll('+', '%20');
  const [found, ...others] = [...new URLSearchParams(`?${query}`)].filter(
    ([name]) => encode(name) === wanted,
  );
  if (!found) return componentFailure('the query has no such parameter');
  return others.length > 0 ? componentFailure('the query repeats that parameter') : encode(found[1]);
}

/** RFC 9421 §2.1. */
function fieldValue(name: string, parameters: Parameters, fields: HeaderList): string | VerifyFailure {
  const value = fields.get(name);
  if (value === undefined) return componentFailure('that header is missing');
  const key: unknown = parameters.get('key');

  if (parameters.has('bs')) {
    if (key !== undefined || parameters.has('sf')) return componentFailure('bs cannot go with key or sf');
    return fields
      .entries()
      .filter(([each]) => each === name)
      .map(([, line]) => `:${Buffer.from(line, 'latin1').toString('base64')}:`)
      .join(', ');
  }
  if (key !== undefined) {
    if (typeof key !== 'string') return componentFailure('its key must be a quoted string');
    const members = parseField(parseDictionary, value);
    if (members instanceof Error)
      return componentFailure(`that header is not a dictionary (${members.message})`);
    const member = members.get(key);
    return member ? serializeMember(member) : componentFailure('that header has no such member');
  }
  return parameters.has('sf') ? serializeStrictly(value) : value;
}

/** The field's type is not known here, but text that is both a list and a dictionary is written alike as either. */
function serializeStrictly(value: string): string | VerifyFailure {
  const list = parseField(parseList, value);
  if (!(list instanceof Error)) return serializeList(list);
  const members = parseField(parseDictionary, value);
  if (members instanceof Error)
    return componentFailure(`that header is not a structured field (${members.message})`);
  return serializeDictionary(members);
}
