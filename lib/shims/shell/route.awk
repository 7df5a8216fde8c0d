# How a URL reaches its site, for tools that would ask for a tunnel if they saw https://.
# Reads the proxy variables just as the Node shim does. Parameters after a gap are local variables.
#
#   direct   NO_PROXY covers the host, and the URL stays as it is
#   proxied  http:// as it is, or https:// as http://HOST:443, which every release of the proxy fetches over TLS
#   marked   https:// as http://, with TLS_HEADER
#   other    another scheme, or one that cannot be respelled safely; the proxy refuses a tunnel for it

BEGIN {
  TLS_HEADER = "Goodguest-Tls: required"
  # The proxy respells an https Location as http://, so a chain of redirects that left a direct host for the
  # proxy could come back to it in the clear. A tool names this proxy in its error if it ever needs one.
  NO_WAY_OUT = "goodguest://a-redirect-may-not-leave-NO_PROXY"

  PROXY = first_set("https_proxy HTTPS_PROXY http_proxy HTTP_PROXY")
  if (PROXY !~ /:\/\//) PROXY = "http://" PROXY
  parse_url(PROXY, PROXY_PARTS)
  BYPASS_COUNT = split(tolower(first_set("no_proxy NO_PROXY")), BYPASSES, /[ \t\r\n,]+/)
}

function require_proxy() {
  if (PROXY_PARTS["scheme"] == "http" && PROXY_PARTS["host"] != "" && PROXY_PARTS["rest"] ~ /^\/?$/) return
  print "goodguest: HTTPS_PROXY or HTTP_PROXY must name the proxy, as in http://127.0.0.1:8080." \
    " Stopping, so that no request goes around the proxy." | "cat >&2"
  exit 2
}

# With `prefers_mark`, port 443 is marked too if the proxy allows, so that the tool sees no port in the URL.
function route_of(url, prefers_mark,    parts) {
  parse_url(url, parts)
  if (parts["scheme"] !~ /^https?$/) return "other"
  require_proxy()
  if (is_direct(parts["host"], parts["port"])) return "direct"
  if (parts["scheme"] == "http") return "proxied"
  # One of curl's patterns, as in https://{a/x,b/y}, may hide the end of the host.
  if (parts["port"] == 443 && parts["address"] !~ /[{}]/)
    return prefers_mark && proxy_knows_mark() ? "marked" : "proxied"
  return proxy_knows_mark() ? "marked" : "other"
}

function respelled(url, route,    parts) {
  parse_url(url, parts)
  if (parts["scheme"] != "https" || route == "direct" || route == "other") return url
  if (route == "proxied") {
    sub(/:[0-9]*$/, "", parts["address"])
    parts["address"] = parts["address"] ":443"
  }
  return "http://" parts["user"] parts["address"] parts["rest"]
}

# A proxy that ignored TLS_HEADER would send the request in the clear, so it is asked first. The question names the
# proxy's own address, and so goes no further even if Max-Forwards is ignored too.
function proxy_knows_mark(    command, line) {
  if (knows_mark != "") return knows_mark
  knows_mark = 0
  if (ENVIRON["REAL_CURL"] != "")
    command = "\"$REAL_CURL\" -q -s -m 30 -X OPTIONS -H"
  else if (ENVIRON["REAL_WGET"] != "")
    command = "\"$REAL_WGET\" --no-config --no-hsts -q -t 1 -T 30 -O - --method OPTIONS --header"
  else return 0
  # The shell takes the password from the environment, since any user can read a command line.
  command = "http_proxy=$" proxy_variable " no_proxy= NO_PROXY= " command " 'Max-Forwards: 0' "
  command = command quoted("http://" PROXY_PARTS["address"] "/") " </dev/null 2>/dev/null"
  while ((command | getline line) > 0) if (line ~ /"name": *"goodguest"/) knows_mark = 1
  close(command)
  return knows_mark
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
  for (i = 1; i <= BYPASS_COUNT; i++) if (BYPASSES[i] != "" && covers(BYPASSES[i], host, port)) return 1
  return 0
}

# An entry is *, a CIDR range, or an address or a name (with all below it), either with an optional port.
function covers(entry, host, port,    address, range, size) {
  if (entry == "*") return 1
  if (entry ~ /^(\[.*\]|[^:]*):[0-9]+$/) {
    match(entry, /:[0-9]+$/)
    if (substr(entry, RSTART + 1) + 0 != port) return 0
    entry = substr(entry, 1, RSTART - 1)
  }
  entry = bare(entry)
  address = bits_of(host)
  if (address == "") {
    sub(/^\*?\./, "", entry)
    return substr("." host, length(host) - length(entry) + 1) == "." entry
  }
  size = split(entry, range, "/") > 1 ? range[2] + 0 : length(address)
  entry = bits_of(range[1])
  if (length(entry) != length(address) || size > length(address)) return 0
  return substr(entry, 1, size) == substr(address, 1, size)
}

# An IP address as a string of 32 or 128 binary digits; "" for a name.
function bits_of(host,    groups, count, i, j, value, bits, gap) {
  if (host ~ /^[0-9]+\.[0-9]+\.[0-9]+\.[0-9]+$/) {
    split(host, groups, ".")
    return binary(groups[1], 8) binary(groups[2], 8) binary(groups[3], 8) binary(groups[4], 8)
  }
  if (host !~ /^[0-9a-f]*:[0-9a-f:]*$/) return ""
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
function bypass_list(url, list,    parts, i, entry) {
  for (i = 1; list == "" && i <= BYPASS_COUNT; i++) {
    if (BYPASSES[i] == "*") return "*"
    entry = entry "," BYPASSES[i]
  }
  gsub(/,\*?\./, ",", entry)
  parse_url(url, parts)
  return list == "*" ? list : parts["host"] (list == "" ? entry : "," list)
}

function bare(host) {
  gsub(/^\[|[].]$/, "", host)
  return tolower(host)
}

function first_set(names,    list, count, i, value) {
  count = split(names, list, " ")
  for (i = 1; i <= count; i++) {
    value = trimmed(ENVIRON[list[i]])
    if (value == "") continue
    if (proxy_variable == "") proxy_variable = list[i]
    return value
  }
  return ""
}

function trimmed(text) {
  gsub(/^[ \t\r\n]+|[ \t\r\n]+$/, "", text)
  return text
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
