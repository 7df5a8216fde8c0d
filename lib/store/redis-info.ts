// What a Redis server's answer to INFO says about how it is set up. The reasons are clauses.

export function whyUnusable(info: string): string | undefined {
  const mode = /^(?:redis|server)_mode:(\w+)/m.exec(info)?.[1];
  if (mode === 'cluster')
    return 'it is a node of a Redis Cluster, which goodguest does not support. Use one primary, with redis+sentinel:// for failover';
  return mode === 'sentinel' ? 'it is a Sentinel, whose URL is redis+sentinel://HOST:PORT/NAME' : undefined;
}

export function isReplica(info: string): boolean {
  return /^role:slave/m.test(info);
}

/** Present only if the server drops keys when it is full. The `volatile-` policies drop the proxy's too. */
export function evictionPolicyIn(info: string): string | undefined {
  const policy = /^maxmemory_policy:(\S+)/m.exec(info)?.[1];
  return policy !== 'noeviction' && /^maxmemory:[1-9]/m.test(info) ? policy : undefined;
}

export function whyNotDurable(info: string): string | false {
  if (!/^aof_enabled:1/m.test(info)) return 'it reports no append-only file';
  return evictionPolicyIn(info) ? 'it drops keys when it is full' : false;
}
