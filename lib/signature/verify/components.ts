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
import { clip } from '../../refusal/refusal.js';
import type { Component } from '../base.js';
import { Failure } from './failure.js';
import { type FieldLines, type Message, normalAuthority, type RequestMessage } from './message.js';
import { parseField } from './structured.js';

const MOST_COMPONENTS = 32;
const FIELD_PARAMETERS = ['req', 'key', 'sf', 'bs'];

/** The value of each covered component (RFC 9421 §2.5). */
export function rebuild(covered: readonly Item[], message: Message): Component[] | Failure {
  if (covered.length > MOST_COMPONENTS) {
    return new Failure('components', `The signature covers more than ${MOST_COMPONENTS} components.`);
  }
  const components = new Map<string, string>();
  for (const item of covered) {
    const identifier = serializeItem(item);
    const value = components.has(identifier) ? fault('it is listed twice') : valueOf(item, message);
    // A line break in a value would let it pose as further lines of the base.
    const checked =
      typeof value === 'string' && /[^\t -~]/.test(value) ? fault('it is not plain ASCII') : value;
    if (checked instanceof Failure) {
      return new Failure('components', `Cannot rebuild ${clip(identifier)}: ${checked.detail}.`);
    }
    components.set(identifier, checked);
  }
  return [...components];
}

function serializeMember(member: Item | InnerList): string {
  return isInnerList(member) ? serializeInnerList(member) : serializeItem(member);
}

function fault(reason: string): Failure {
  return new Failure('components', reason);
}

function valueOf([name, parameters]: Item, message: Message): string | Failure {
  if (typeof name !== 'string' || name !== name.toLowerCase()) {
    return fault('the name of a component is a quoted string in lower case');
  }
  const isDerived = name.startsWith('@');
  const known = !isDerived ? FIELD_PARAMETERS : name === '@query-param' ? ['req', 'name'] : ['req'];
  const unknown = [...parameters.keys()].find((parameter) => !known.includes(parameter));
  if (unknown) return fault(`its parameter ${clip(unknown)} is not supported`);

  let source = message;
  if (parameters.has('req')) {
    if (!('request' in message)) return fault('only a signature on a response may use req');
    source = message.request;
  }
  if (!isDerived) return field(name, parameters, source.fields);
  if (!('request' in source)) return derived(name, parameters, source);
  return name === '@status' ? String(source.status) : fault('in a response it needs the req parameter');
}

/** RFC 9421 §2.2. */
function derived(name: string, parameters: Parameters, request: RequestMessage): string | Failure {
  const { method, scheme, target } = request;
  const authority = request.authority && normalAuthority(request.authority, scheme);
  const [path, query = ''] = target?.split(/\?(.*)/s) ?? [];
  const fromTarget = (value: string | Failure): string | Failure =>
    target === undefined ? fault("the request's URL was not given") : value;

  switch (name) {
    case '@method':
      return method ?? fault("the request's method was not given");
    case '@scheme':
      return scheme;
    case '@authority':
      return authority || fault('the request has no Host');
    case '@target-uri':
      return authority ? fromTarget(`${scheme}://${authority}${target}`) : fault('the request has no Host');
    case '@request-target':
      return fromTarget(target ?? '');
    case '@path':
      return fromTarget(path || '/');
    case '@query':
      return fromTarget(`?${query}`);
    case '@query-param':
      return fromTarget(queryParameter(query, parameters.get('name')));
    default:
      return fault('a request has no such component');
  }
}

/** RFC 9421 §2.2.8: names and values are decoded as a form's are, then encoded again in one spelling. */
function queryParameter(query: string, wanted: unknown): string | Failure {
  const encode = (text: string): string =>
    new URLSearchParams({ '': text }).toString().slice(1).replaceAll('+', '%20');
  const [found, ...others] = [...new URLSearchParams(`?${query}`)].filter(
    ([name]) => encode(name) === wanted,
  );
  if (!found) return fault('the query has no such parameter');
  return others.length > 0 ? fault('the query repeats that parameter') : encode(found[1]);
}

/** RFC 9421 §2.1. */
function field(name: string, parameters: Parameters, fields: FieldLines): string | Failure {
  const lines = fields.get(name);
  if (!lines) return fault('that header is missing');
  const value = lines.join(', ');
  const key: unknown = parameters.get('key');

  if (parameters.has('bs')) {
    if (key !== undefined || parameters.has('sf')) return fault('bs cannot go with key or sf');
    return lines.map((line) => `:${Buffer.from(line, 'latin1').toString('base64')}:`).join(', ');
  }
  if (key !== undefined) {
    if (typeof key !== 'string') return fault('its key must be a quoted string');
    const members = parseField(parseDictionary, value);
    if (members instanceof Error) return fault(`that header is not a dictionary (${members.message})`);
    const member = members.get(key);
    return member ? serializeMember(member) : fault('that header has no such member');
  }
  return parameters.has('sf') ? strictly(value) : value;
}

/** The field's type is not known here, but text that is both a list and a dictionary is written alike as either. */
function strictly(value: string): string | Failure {
  const list = parseField(parseList, value);
  if (!(list instanceof Error)) return serializeList(list);
  const members = parseField(parseDictionary, value);
  if (members instanceof Error) return fault(`that header is not a structured field (${members.message})`);
  return serializeDictionary(members);
}
