import type { DevToolsPipe, Session } from './devtools.cjs';
import { parseUrl } from './sites.cjs';

interface Target {
  readonly targetId: string;
  readonly type: string;
  readonly url: string;
}

/** The frame or worker that made a request. */
export interface Frame {
  /** With its tab or worker, and so with the cookies and storage of its context. */
  readonly session: Session;
  /** `top` is the page of a tab. */
  readonly kind: 'top' | 'frame' | 'service_worker' | 'shared_worker';
  readonly origin?: URL;
  readonly topUrl?: URL;
}

/**
 * Finds the frame of a request. It asks only what the browser's main process answers: a page's own process does
 * not answer while it navigates, or while it waits for a synchronous request.
 */
export class Frames {
  readonly #sessions = new Map<string, Promise<Session>>();

  constructor(
    private readonly pipe: DevToolsPipe,
    private readonly browser: Session,
  ) {}

  async find(frameId: string): Promise<Frame | undefined> {
    const { targetInfos } = await this.browser<{ targetInfos: Target[] }>('Target.getTargets');
    for (const known of this.#sessions.keys())
      if (!targetInfos.some(({ targetId }) => targetId === known)) this.#sessions.delete(known);

    const own = targetInfos.find(({ targetId }) => targetId === frameId);
    const isTop = own?.type === 'page';
    const owners = own && (isTop || /^(service|shared)_worker$/.test(own.type)) ? [own] : undefined;
    const candidates = owners ?? targetInfos.filter(({ type }) => type === 'page');
    const search = candidates.map(async ({ targetId, type, url }): Promise<Frame> => {
      const session = await this.#attach(targetId);
      const topUrl = parseUrl(url);
      if (type !== 'page') return { session, kind: type as Frame['kind'], origin: topUrl, topUrl };
      // This fails for a frame of another tab, and for an opaque origin.
      const found = await session<{ storageKey: string }>('Storage.getStorageKey', { frameId }).catch(
        (error: Error) => {
          if (!isTop && !/opaque/i.test(error.message)) throw error;
        },
      );
      return { session, kind: isTop ? 'top' : 'frame', origin: parseUrl(found?.storageKey), topUrl };
    });
    return Promise.any(search).catch(() => undefined);
  }

  #attach(targetId: string): Promise<Session> {
    const session =
      this.#sessions.get(targetId) ??
      this.browser<{ sessionId: string }>('Target.attachToTarget', { targetId, flatten: true }).then(
        (attached) => this.pipe.adopt(attached),
      );
    this.#sessions.set(targetId, session);
    return session;
  }
}
