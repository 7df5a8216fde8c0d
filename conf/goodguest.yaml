# goodguest's settings, each at its default. docs/settings.md has them all.
# Flags beat GOODGUEST_* variables, which beat this file. SIGHUP reloads it.

# Where agents point HTTP_PROXY. Before you listen beyond loopback, set `agents`.
listen: 127.0.0.1:8080

# What the pages are for: ai-input, ai-train, ai-index, search. A site must allow every one.
use: [ai-input]

# Holds the key, the cache and unsent usage reports. The default is ~/.local/state/goodguest.
# stateDir: /var/lib/goodguest

# Replicas that share a store and a key keep one Crawl-delay between them.
# store: redis://127.0.0.1:6379

# Who and where you are, for licences that restrict either. Unset, a restricted offer grants nothing.
# operator:
#   user: [commercial]
#   geo: DE

identity:
  # The name that robots.txt addresses.
  productToken: GoodGuestBot
  # Serves the key directory, agent card and bot page: the only listener meant to be public.
  listen: 127.0.0.1:8081
  # The public https origin of that listener. Until it is set, public sites get no signature.
  # url: https://bots.example.com
  # contact: mailto:bots@example.com
  # A JWK or PEM file. The default is a key made on first start.
  # keyFile: /run/secrets/goodguest-key
  # auto signs whenever the site could verify; required refuses what it cannot sign; or off.
  signing: auto
  # The wire form of Signature-Agent: string or dictionary.
  form: string

admin:
  # The status page, /healthz, /check and /metrics.
  listen: 127.0.0.1:8082

# One line for each request. The default is stdout.
# audit:
#   file: /var/log/goodguest.jsonl

network:
  # For http:// URLs on port 80: prefer tries TLS first; require allows nothing else; or as-asked.
  tls: prefer
  # Private addresses are refused unless listed. For a site on this machine: [127.0.0.1, '::1']
  allowPrivate: []
  # Dial another address for a host, as curl --connect-to does: {'example.com:443': '10.0.0.5:8443'}
  connectTo: {}

cache:
  # The shortest time that any answer about a site is kept, failures included.
  minSeconds: 60

pacing:
  # A request whose turn is further off than this is refused at once, with Retry-After.
  maxWaitSeconds: 20

telemetry:
  # Usage reports: never; demanded (by a licence); or always (also where a manifest names an endpoint).
  report: demanded

# Your own rules. A site's terms bind whatever these say.
rules:
  # observe logs what enforce would refuse.
  mode: enforce
  # Such as example.com or '*.example.com'. An empty allowHosts allows all.
  allowHosts: []
  denyHosts: []
  # requestsPerMinute: 600
  # requestsPerHostPerMinute: 60

# Hosts that you have an account with, such as a model API: TLS only, unsigned, and free of site terms.
services: []

# Any entry makes proxy authentication required: HTTP_PROXY=http://reader:PASSWORD@127.0.0.1:8080
# agents:
#   reader:
#     passwordFile: /run/secrets/reader-password
#     use: [ai-input]
#     rules:
#       allowHosts: ['*.example.com']

hub:
  # How often an enrolled edge asks its hub whether its key still stands.
  checkSeconds: 300
