# An agent whose only way out is goodguest. It needs Docker Engine 28 or later. See docs/deploy.md.
#   docker compose -f conf/compose.yaml up --build
name: goodguest

x-goodguest: &goodguest
  build: ..
  read_only: true
  cap_drop: [ALL]
  security_opt: ['no-new-privileges:true']

services:
  proxy:
    <<: *goodguest
    environment:
      GOODGUEST_USE: ai-input
      GOODGUEST_STORE: redis://redis:6379
      # `docker compose exec proxy goodguest status` prints a link to the status page.
      GOODGUEST_ADMIN_LISTEN: 0.0.0.0:8082
      # Unless this is set, the proxy makes a password and keeps it in its volume.
      GOODGUEST_ADMIN_PASSWORD: ${GOODGUEST_ADMIN_PASSWORD:-}
      # The public https origin that leads to port 8081. Until it is set, public sites get no signature.
      GOODGUEST_IDENTITY_URL: ${GOODGUEST_IDENTITY_URL:-}
      # Once it is set, a request that cannot be signed is refused. Set required outright for an enrolled edge.
      GOODGUEST_IDENTITY_SIGNING: ${GOODGUEST_IDENTITY_URL:+required}
      GOODGUEST_IDENTITY_CONTACT: ${GOODGUEST_IDENTITY_CONTACT:-}
      # The agent's own APIs, such as its model's.
      GOODGUEST_SERVICES: ${GOODGUEST_SERVICES:-}
    networks: [inside, outside, store]
    ports:
      - 127.0.0.1:8081:8081
      - 127.0.0.1:8082:8082
    volumes: ['state:/var/lib/goodguest']
    tmpfs: [/tmp]
    # Longer than limits.drainSeconds.
    stop_grace_period: 30s
    restart: unless-stopped
    depends_on:
      redis: { condition: service_healthy }

  # Holds the turns and the spending that replicas share. The proxy buys only through a Redis with an append-only file.
  redis:
    image: redis:7-alpine
    command: [redis-server, --appendonly, 'yes', --appendfsync, always, --maxmemory-policy, noeviction]
    user: redis
    read_only: true
    cap_drop: [ALL]
    security_opt: ['no-new-privileges:true']
    networks: [store]
    volumes: ['redis:/data']
    healthcheck: { test: [CMD, redis-cli, ping], interval: 2s, retries: 15 }
    restart: unless-stopped

  # Writes the shims that send a Node or Python agent's https requests to the proxy, and exits.
  shims:
    <<: *goodguest
    command: [shims, /shims]
    network_mode: none
    volumes: ['shims:/shims']

  agent:
    # Put your agent's image and command here.
    image: python:3.13-slim
    command:
      - python3
      - -c
      - import urllib.request; print(urllib.request.urlopen('https://example.com/').status)
    # What `goodguest env --proxy http://proxy:8080` sets, for an image that has no goodguest.
    environment:
      HTTP_PROXY: &proxy http://proxy:8080
      HTTPS_PROXY: *proxy
      http_proxy: *proxy
      https_proxy: *proxy
      NO_PROXY: ''
      no_proxy: ''
      NODE_OPTIONS: --require /shims/node/register.cjs
      PYTHONPATH: /shims/python
      BUN_OPTIONS: --preload=/shims/node/register.cjs
      JAVA_TOOL_OPTIONS: -Dhttp.proxyHost=proxy -Dhttp.proxyPort=8080 -Dhttps.proxyHost=proxy -Dhttps.proxyPort=8080 -Dhttp.nonProxyHosts=
    networks: [inside]
    volumes: ['shims:/shims:ro']
    depends_on:
      proxy: { condition: service_healthy }
      shims: { condition: service_completed_successfully }

networks:
  inside: &isolated
    internal: true
    # Gives the bridge no address. With one, even an internal network leads to services on the Docker host.
    driver_opts:
      com.docker.network.bridge.gateway_mode_ipv4: isolated
      com.docker.network.bridge.gateway_mode_ipv6: isolated
  outside: {}
  # The agent must not reach Redis, where it could rewrite sites' terms.
  store: *isolated

volumes:
  state: {}
  redis: {}
  shims: {}
