// Puts a page together as a browser would: its document, where a refresh leads, its frames and its style sheets.
import { parseUrl, type Target } from '../../http/target.js';
import { decodeText } from '../../http/text.js';
import { clip } from '../../refusal/refusal.js';
import type { Converter } from './conversion/converter.js';
import { type Document, readDocument } from './document.js';
import { importsOf } from './html/css-imports.js';
import { FRAME_END_MARKER, frameMarker, REST_MARKER } from './html/markers.js';
import { licenceNotes, statusNotes } from './notes.js';
import { isSameSite, Parts } from './parts.js';
import type { ProxyClient, Refused } from './proxy.js';
import { findRefresh } from './refresh.js';
import { type Arrival, Visit } from './visit.js';

/** What came of one fetch, ready to be cut into slices. */
export interface Page {
  /** After redirects. */
  readonly url: string;
  /** Ours. */
  readonly notes: readonly string[];
  /** The site's. */
  readonly text: string;
  readonly isError: boolean;
  /** False if the terms of any part of it forbid keeping a copy. */
  readonly mayKeep: boolean;
}

export interface PageRequest {
  readonly target: Target;
  readonly isRaw: boolean;
}

export interface PageDeps {
  readonly proxy: ProxyClient;
  readonly converter: Converter;
}

interface Loaded extends Document {
  readonly arrival: Arrival;
}

const MAX_STYLE_SHEET_BYTES = 2 << 20;
const MAX_FRAME_LENGTH = 1 << 20;
const MAX_NAMED_FRAMES = 5;
/** A later refresh ends a session or renews the news, and is no redirect. */
const MAX_REFRESH_SECONDS = 30;
/** With less text than this, a page is only a way to its refresh or its frames. */
const STUB_LENGTH = 500;

export function fetchPage(
  deps: PageDeps,
  request: PageRequest,
  signal: AbortSignal,
): Promise<Page | Refused> {
  return new PageFetch(deps, request.isRaw, signal).fetch(request.target);
}

class PageFetch {
  readonly #visit: Visit;
  readonly #parts: Parts;
  readonly #converter: Converter;
  readonly #isRaw: boolean;
  readonly #signal: AbortSignal;
  /** A frame that shows one of these would only repeat it. */
  readonly #shown = new Set<string>();
  #mayKeep = true;

  constructor({ proxy, converter }: PageDeps, isRaw: boolean, signal: AbortSignal) {
    this.#visit = new Visit(proxy);
    this.#parts = new Parts(signal);
    this.#converter = converter;
    this.#isRaw = isRaw;
    this.#signal = signal;
  }

  async fetch(target: Target): Promise<Page | Refused> {
    const loaded = await this.#load(target, this.#signal);
    if ('refusal' in loaded) return loaded;
    const { arrival, isError } = loaded;
    const { text, notes } = await this.#withFrames(loaded, `\n\n${REST_MARKER}\n\n`);
    return {
      url: arrival.target.href,
      notes: [...statusNotes(arrival), ...licenceNotes(arrival.headers), ...this.#visit.payments, ...notes],
      text,
      isError: isError || arrival.status >= 300,
      mayKeep: this.#mayKeep,
    };
  }

  /** Follows refreshes as well as redirects. */
  async #load(target: Target, signal: AbortSignal, trail = new Set<string>()): Promise<Loaded | Refused> {
    const arrival = await this.#visit.open(target, signal, trail);
    if ('refusal' in arrival) return arrival;
    this.#shown.add(target.href).add(arrival.target.href);
    const loaded = { arrival, ...(await this.#read(arrival)) };
    const { html, notes, text } = loaded;

    const header = { content: arrival.headers.first('refresh') ?? '', isFallback: false };
    const base = html?.base ?? arrival.target.href;
    const refresh = findRefresh([header, ...(html?.refreshes ?? [])], arrival.target, base);
    if (refresh && !this.#isRaw && arrival.status < 300) {
      const isStub = text.length + (html?.rest.length ?? 0) < STUB_LENGTH;
      const isSelf = refresh.target.href === arrival.target.href;
      const isAtOnce = refresh.seconds === 0 && !isSelf && !refresh.isFallback;
      const isDue = isAtOnce || (isStub && refresh.seconds <= MAX_REFRESH_SECONDS);
      // A page that reloads itself is worth a second request only with the cookie that it has just set.
      const isNew = !isSelf || (arrival.headers.has('set-cookie') && trail.size < 3);
      if (isDue && isNew && !this.#visit.wouldRepeat(refresh.target, trail)) {
        const next = await this.#load(refresh.target, signal, trail);
        const note = `Refresh: followed from ${clip(arrival.target.href)}, whose own text raw=true gives.`;
        return 'refusal' in next ? next : { ...next, notes: [note, ...next.notes] };
      }
      if (!isSelf)
        notes.push(
          `Refresh: after ${refresh.seconds} s, the page leads to ${clip(refresh.target.href)} (not followed).`,
        );
    }
    if (arrival.headers.has('goodguest-no-store')) this.#mayKeep = false;
    return loaded;
  }

  async #read(arrival: Arrival): Promise<Document> {
    const read = (css?: string[]): Promise<Document> =>
      readDocument(this.#converter, arrival, { isRaw: this.#isRaw, css }, this.#signal);
    try {
      const first = await read();
      const urls = new Set(arrival.status < 300 ? first.html?.styleSheets : []);
      const css: string[] = [];
      for (const url of urls) {
        const sheet = isSameSite(url, arrival.target) ? await this.#styleSheet(url) : undefined;
        if (sheet === undefined) continue;
        css.push(sheet);
        for (const imported of importsOf(sheet, url)) urls.add(imported);
      }
      const document = css.some((sheet) => /line-through/i.test(sheet)) ? await read(css) : first;
      if (css.length < urls.size)
        document.notes.push(
          'Styles: not every style sheet was read, so a price that is struck out may not be marked.',
        );
      return document;
    } finally {
      await arrival.content.spool.close();
    }
  }

  async #styleSheet(url: string): Promise<string | undefined> {
    const arrival = await this.#parts.get('styleSheet', url, (target, signal) =>
      this.#visit.open(target, signal),
    );
    if (typeof arrival === 'string') return undefined;
    const { spool, cut } = arrival.content;
    try {
      const isWhole = arrival.status < 300 && !cut && spool.length <= MAX_STYLE_SHEET_BYTES;
      return isWhole ? decodeText(await spool.read()) : undefined;
    } finally {
      await spool.close();
    }
  }

  /** A document's whole text, with that of each frame in its place. */
  async #withFrames(
    { arrival, html, text: main, notes }: Loaded,
    separator: string,
  ): Promise<Pick<Page, 'text' | 'notes'>> {
    let text = html?.rest ? (main + separator + html.rest).trimStart() : main;
    const frames = html?.frames ?? [];
    const isStub =
      frames.reduce((length, url) => length - frameMarker(url).length, text.length) < STUB_LENGTH;
    const unread: string[] = [];
    for (const url of frames) {
      if (this.#shown.has(parseUrl(url)?.href ?? '')) continue;
      // Another site's frame in a page that has text of its own is nearly always a player or an advertisement.
      const frame =
        isStub || isSameSite(url, arrival.target)
          ? await this.#parts.get('frame', url, (target, signal) => this.#load(target, signal))
          : "it is another site's, and can be fetched by its URL";
      if (typeof frame === 'string') {
        unread.push(`Frame: ${clip(url)} was not read, because ${frame}.`);
        continue;
      }
      const inner = await this.#withFrames(frame, '\n\n');
      const innerNotes = [
        ...statusNotes(frame.arrival),
        ...licenceNotes(frame.arrival.headers),
        ...inner.notes,
      ];
      if (inner.text.length > MAX_FRAME_LENGTH)
        innerNotes.push('Truncated: fetch it by its URL for all its text.');
      notes.push(
        [`Frame: ${clip(url)} is shown in its place.`, ...innerNotes].join('\n').replaceAll('\n', '\n  '),
      );
      const shown = inner.text.slice(0, MAX_FRAME_LENGTH).toWellFormed();
      text = text.replace(frameMarker(url), (marker) => `${marker}\n\n${shown}\n\n${FRAME_END_MARKER}`);
    }
    const more = unread.splice(MAX_NAMED_FRAMES).length;
    if (more > 0) unread.push(`Frame: ${more} more were not read. The text has their URLs.`);
    return { text, notes: [...notes, ...unread] };
  }
}
