# goodguest's settings, each at its default. docs/reference/settings.md has them all.
# Flags beat GOODGUEST_* variables, which beat this file. SIGHUP reloads it.

# Where `goodguest env` points agents. Before you listen beyond loopback, set `agents`.
listen: 127.0.0.1:8080

# What the pages are for: ai-input, ai-train, ai-index, search. A site must allow every one.
use: [ai-input]

# false sends a refusal's status and headers alone, for loaders that take any body for the page.
refusalBodies: true

# Holds the key, the history, payments and copies of sites' terms. The default is ~/.local/state/goodguest.
# stateDir: /var/lib/goodguest

# Replicas that share a store keep one Crawl-delay, rate limit and budget between them.
# store: redis://127.0.0.1:6379

# Who and where you are, for licences that restrict either. Unset, a restricted offer grants nothing.
# operator:
#   user: [commercial]
#   geo: DE

identity:
  # The name that robots.txt addresses.
  productToken: GoodGuestBot
  # Other bots whose robots.txt groups also bind: product tokens, or '@ai-training'.
  alsoObey: []
  # Serves the key directory, agent card and bot page: the only listener meant to be public.
  listen: 127.0.0.1:8081
  # The https URL of that listener, or of `goodguest publish`'s files. Until it is set, public sites get no signature.
  # url: https://bots.example.com
  # contact: mailto:bots@example.com
  # A JWK or PEM file. The default is a key made on first start.
  # keyFile: /run/secrets/goodguest-key
  # auto signs whenever the site could verify; required refuses what it cannot sign; or off.
  signing: auto
  # The wire form of Signature-Agent: string or dictionary.
  form: string

admin:
  # The status page, the history, /metrics and the health checks.
  listen: 127.0.0.1:8082
  # Set a password if an agent can reach that address, as any on the same machine can.
  # passwordFile: /run/secrets/goodguest-admin

audit:
  # One line for each request. The default is stdout.
  # file: /var/log/goodguest.jsonl
  # The history that `goodguest log` and `why` read. The first bound reached counts; 0 days keeps none.
  # Bounds that you set are stored with the history, and hold until you set others.
  # keepDays: 30
  # keepMegabytes: 1024

network:
  # For http:// URLs on port 80: prefer tries TLS first; require allows nothing else; or as-asked.
  tls: prefer
  # Private addresses are refused unless listed. For a site on this machine: [127.0.0.1, '::1']
  allowPrivate: []
  # Dial another address for a host, as curl --connect-to does: {'example.com:443': '10.0.0.5:8443'}
  connectTo: {}
  # Your network's own proxy, if it is the only way out.
  # parentProxy: http://proxy.example.com:3128

cache:
  # The shortest time for which a site's robots.txt or licence, or a failure to get it, is kept.
  minSeconds: 60
  # Memory for pages that sites let a shared cache keep; 0 switches the whole page cache off.
  pagesMegabytes: 32
  # Room for them in the state folder, so that a later run fetches only what has changed; 0 keeps none there.
  pagesDiskMegabytes: 1024

pacing:
  # A request whose turn is further off than this is refused at once, with Retry-After.
  maxWaitSeconds: 20
  # A client that repeats such a request waits this long for its turn; 0 refuses a repeat like any other.
  maxRetryWaitSeconds: 600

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
# Such as api.example.com, '*.example.com', '@models', '@packages', or 'http://wiki.corp' for a private one.
services: []

# Subscriptions and contracts that you hold with publishers. See docs/paying.md.
# accounts:
#   daily-fern:
#     hosts: [news.example.com]
#     headersFile: /run/secrets/daily-fern

# Credentials for the servers from which some licences want a token.
# licenceServers:
#   https://licences.example.com: { clientId: fern, clientSecretFile: /run/secrets/licences }

# With no budget, nothing is ever bought.
# budget: { currency: USD, perPage: 0.02, perDay: 5 }

# Any entry makes proxy authentication required: goodguest env --proxy http://reader:PASSWORD@127.0.0.1:8080
# agents:
#   reader:
#     passwordFile: /run/secrets/reader-password
#     use: [ai-input]
#     rules:
#       allowHosts: ['*.example.com']
#   trainer:
#     passwordFile: /run/secrets/trainer-password
#     use: [ai-train]
#     identity: { productToken: FernCrawler, url: https://crawler.example.com }

hub:
  # How often an enrolled proxy asks its hub whether it has been revoked.
  checkSeconds: 300
