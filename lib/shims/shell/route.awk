# How a URL reaches its site, for tools that would ask for a tunnel if they saw https://.
# Reads the proxy variables just as the Node shim does. Parameters after a gap are local variables.
#
#   direct    NO_PROXY covers the host, and the URL stays as it is
#   proxied   https:// is respelled http://, and a header tells the proxy to use TLS for that host
#   tls-only  the same, but the header rules out plain HTTP for every host that a redirect leads to
#   other     another scheme; the URL stays as it is, and the proxy refuses a tunnel for it

BEGIN {
  # The proxy respells an https Location as http://, so a chain of redirects that left a direct host for the
  # proxy could come back to it in the clear. A tool names this proxy in its error if it ever needs one.
  NO_WAY_OUT = "goodguest://a-redirect-may-not-leave-NO_PROXY"
  # Fewer authorities than this are a pin. A bundle of the public ones has over a hundred.
  BUNDLE_SIZE = 10

  PROXY_VARIABLE = first_set("https_proxy HTTPS_PROXY http_proxy HTTP_PROXY")
  PROXY = trimmed(ENVIRON[PROXY_VARIABLE])
  if (PROXY !~ /:\/\//) PROXY = "http://" PROXY
  parse_url(PROXY, PROXY_PARTS)
  read_bypass_list(ENVIRON[first_set("no_proxy NO_PROXY")])
}

# Leaves out `*` and malformed ranges, which the tools themselves may take for every host.
function read_bypass_list(list,    words, count, i) {
  BYPASS_COUNT = 0
  count = split(tolower(list), words, /[ \t\r\n,]+/)
  for (i = 1; i <= count; i++) {
    sub(/^\*?\./, "", words[i])
    if (words[i] ~ /^[^\/*]*[^\/*.](\.|\/[0-9]+\]?(:[0-9]+)?)?$/) BYPASSES[++BYPASS_COUNT] = words[i]
  }
}

function warn(message) {
  print "goodguest: " message | "cat >&2"
  close("cat >&2")
}

function fail(message, status) {
  warn(message)
  if (jars) system("rm -rf " quoted(jar_folder))
  exit status ? status : 2
}

# For a setting that only works where the tool itself connects to the site.
function refuse_setting(setting, url,    parts) {
  parse_url(url, parts)
  fail("the proxy makes the connection, and cannot use " setting ", so nothing was sent." \
    " To keep it, pass --direct " parts["host"] " to goodguest run.")
}

# An authority in NODE_EXTRA_CA_CERTS is one that the operator has given to the proxy.
function refuse_private_authority(option, file, url,    own, given, count, certificate) {
  count = read_certificates(file, own)
  if (count >= BUNDLE_SIZE) return
  read_certificates(ENVIRON["NODE_EXTRA_CA_CERTS"], given)
  for (certificate in own) if (certificate in given) return
  refuse_setting("a private CA (" option ") that is not in NODE_EXTRA_CA_CERTS", url)
}

function read_certificates(file, certificates,    line, text, count) {
  while (file != "" && (getline line < file) > 0) {
    if (line ~ /^-----END CERTIFICATE/) certificates[text] = ++count
    text = line ~ /^-----/ ? "" : text trimmed(line)
  }
  close(file)
  return count
}

function require_proxy() {
  if (PROXY_PARTS["scheme"] == "http" && PROXY_PARTS["host"] != "" && PROXY_PARTS["rest"] ~ /^\/?$/) return
  fail("HTTPS_PROXY or HTTP_PROXY must name the proxy, as in http://127.0.0.1:8080." \
    " Stopping, so that no request goes around the proxy.")
}

# Any other proxy would send a respelled URL in the clear. The question names the proxy's own address, and so goes
# no further even if Max-Forwards is ignored. `status` is the tool's own for a connection that fails.
function require_goodguest(status,    command, line) {
  if (is_goodguest) return
  if (ENVIRON["REAL_CURL"] != "") command = "\"$REAL_CURL\" -q -si -m 30 -X OPTIONS -H"
  else command = "\"$REAL_WGET\" --no-config --no-hsts -qS -t 1 -T 30 -O - --method OPTIONS --header"
  # The shell takes the password from the environment, since any user can read a command line.
  command = "http_proxy=$" PROXY_VARIABLE " no_proxy= NO_PROXY= " command " 'Max-Forwards: 0' "
  command = command quoted("http://" PROXY_PARTS["address"] "/") " </dev/null 2>&1"
  while ((command | getline line) > 0) if (tolower(line) ~ /^ *goodguest-id:/) is_goodguest = 1
  close(command)
  if (!is_goodguest) fail("no goodguest proxy answers at " PROXY_PARTS["address"] ", so nothing was sent.", status)
}

function route_of(url, wants_tls_only,    parts) {
  parse_url(url, parts)
  if (parts["scheme"] !~ /^https?$/) return "other"
  require_proxy()
  if (is_direct(parts["host"], parts["port"])) return "direct"
  if (parts["scheme"] == "http") return "proxied"
  # Respelled, port 80 would mean port 443.
  if (parts["port"] == 80) return "other"
  # The header cannot name a host that is spelled with one of curl's patterns, or that the tool will encode.
  return wants_tls_only || parts["address"] !~ /^[A-Za-z0-9.-]+(:[0-9]+)?$/ ? "tls-only" : "proxied"
}

function is_through_proxy(way) {
  return way == "proxied" || way == "tls-only"
}

function respelled(url, way,    parts) {
  parse_url(url, parts)
  if (parts["scheme"] != "https" || !is_through_proxy(way)) return url
  # As over TLS, the port must not show in Host, which --aws-sigv4 signs.
  sub(/:443$/, "", parts["address"])
  return "http://" parts["user"] parts["address"] parts["rest"]
}

# The header that makes the proxy use TLS for those of urls[first] to urls[last] that are https; "" if none is.
function tls_header(urls, first, last, way,    parts, hosts) {
  for (; first <= last; first++) {
    parse_url(urls[first], parts)
    if (parts["scheme"] == "https" && !has_word(hosts, "only=" parts["address"] ","))
      hosts = hosts " only=" parts["address"] ","
  }
  # A long list would pass the proxy's limit on a request's head.
  return hosts == "" ? "" : "Goodguest-Tls:" (way == "tls-only" || length(hosts) > 4000 ? " required" : hosts)
}

# Like curl and wget, takes a URL with no scheme for http://.
function parse_url(url, parts) {
  parts["scheme"] = "http"
  if (match(url, /^[A-Za-z][A-Za-z0-9+.-]*:\/+/)) {
    parts["scheme"] = tolower(substr(url, 1, index(url, ":") - 1))
    url = substr(url, RLENGTH + 1)
  }
  parts["rest"] = parts["user"] = ""
  if (match(url, /[\/?#]/)) {
    parts["rest"] = substr(url, RSTART)
    url = substr(url, 1, RSTART - 1)
  }
  if (match(url, /^.*@/)) {
    parts["user"] = substr(url, 1, RLENGTH)
    url = substr(url, RLENGTH + 1)
  }
  parts["address"] = url
  parts["port"] = parts["scheme"] == "https" ? 443 : 80
  if (match(url, /:[^]:]*$/) || match(url, /:\[[^:]*$/)) {
    if (RLENGTH > 1) parts["port"] = substr(url, RSTART + 1) + 0
    url = substr(url, 1, RSTART - 1)
  }
  parts["host"] = bare(url)
}

function is_direct(host, port,    i) {
  if (host == PROXY_PARTS["host"] && port == PROXY_PARTS["port"]) return 0
  for (i = 1; i <= BYPASS_COUNT; i++) if (covers(BYPASSES[i], host, port)) return 1
  return 0
}

# An entry is an address, a CIDR range or a name with all below it, and may have a port. Any other covers nothing.
function covers(entry, host, port,    address, range, size) {
  if (entry ~ /^(\[.*\]|[^:]*):[0-9]+$/) {
    match(entry, /:[0-9]+$/)
    if (substr(entry, RSTART + 1) + 0 != port) return 0
    entry = substr(entry, 1, RSTART - 1)
  }
  entry = bare(entry)
  address = bits_of(host)
  if (address == "") return substr("." host, length(host) - length(entry) + 1) == "." entry
  size = split(entry, range, "/") > 1 ? range[2] + 0 : length(address)
  entry = bits_of(range[1])
  if (length(entry) != length(address) || size > length(address)) return 0
  return substr(entry, 1, size) == substr(address, 1, size)
}

# An IP address as a string of 32 or 128 binary digits; "" for a name.
function bits_of(host,    groups, count, i, j, value, bits, gap) {
  if (host ~ /^[0-9]+\.[0-9]+\.[0-9]+\.[0-9]+$/) {
    split(host, groups, ".")
    for (i = 1; i <= 4; i++) if (groups[i] + 0 > 255) return ""
    return binary(groups[1], 8) binary(groups[2], 8) binary(groups[3], 8) binary(groups[4], 8)
  }
  if (host !~ /^[0-9a-f]*:[0-9a-f]*:[0-9a-f:]*$/) return ""
  count = split(host, groups, ":")
  for (i = 1; i <= count; i++) {
    value = 0
    for (j = 1; j <= length(groups[i]); j++) value = value * 16 + index("123456789abcdef", substr(groups[i], j, 1))
    if (groups[i] == "") gap = length(bits)
    else bits = bits binary(value, 16)
  }
  return substr(bits, 1, gap) binary(0, 128 - length(bits)) substr(bits, gap + 1)
}

function binary(value, width,    bits) {
  for (bits = ""; width-- > 0; value = int(value / 2)) bits = (value % 2) bits
  return bits
}

# NO_PROXY as the tools read it, with the host of `url` spelled out, since they know no ports and few ranges.
function bypass_list(url, list,    parts, i) {
  if (list == "") for (i = 1; i <= BYPASS_COUNT; i++) list = list "," BYPASSES[i]
  parse_url(url, parts)
  return parts["host"] (list ~ /^,/ ? "" : ",") list
}

function bare(host) {
  gsub(/^\[|[].]$/, "", host)
  return tolower(host)
}

# The name of the first of these variables that is not blank.
function first_set(names,    list, count, i) {
  count = split(names, list, " ")
  for (i = 1; i <= count; i++) if (trimmed(ENVIRON[list[i]]) != "") return list[i]
  return ""
}

function trimmed(text) {
  gsub(/^[ \t\r\n]+|[ \t\r\n]+$/, "", text)
  return text
}

function home_expanded(file) {
  return file ~ /^~\// ? ENVIRON["HOME"] substr(file, 2) : file
}

function has_word(words, word) {
  return index(" " words " ", " " word " ") > 0
}

# Fills `lines` from a file, or from stdin for "-". Returns their number, or -1 if the file cannot be read.
function read_lines(file, lines,    count, line, status) {
  count = 0
  while ((status = file == "-" ? ("cat" | getline line) : (getline line < file)) > 0) lines[++count] = line
  close(file == "-" ? "cat" : file)
  return status < 0 ? -1 : count
}

# As one word for the shell.
function quoted(text) {
  gsub(/'/, "'\"'\"'", text)
  return "'" text "'"
}
