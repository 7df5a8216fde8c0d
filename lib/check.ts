import { assemble } from './assemble.js';
import { localUrl } from './config/listen.js';
import type { Settings } from './config/schema.js';
import { warn } from './config/warn.js';
import { checkUrl, type Verdict } from './proxy/check.js';

/** Lends `work` a function that decides URLs as a proxy with these settings would. It needs no listener. */
export async function withChecker<T>(
  settings: Settings,
  work: (check: (url: string) => Promise<Verdict>) => Promise<T>,
): Promise<T> {
  const { listen, identity, admin } = settings;
  const listeners = [listen, identity.listen, admin.listen];
  const assembly = await assemble(settings, {
    listenerUrl: localUrl(identity.listen),
    listeners,
    isLasting: false,
    warn,
  });
  return work((url) => checkUrl(assembly.visitor(), url)).finally(() => assembly.close());
}
