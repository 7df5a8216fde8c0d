# Reads curl's arguments and config files as curl would, and prints the command to run in their place.

BEGIN {
  # These work the same on a URL that goes through the proxy, or are put right below. Any other option fails such a
  # command, so that one added to curl later cannot go wrong in silence.
  SAFE = "alt-svc anyauth append aws-sigv4 basic buffer ca-native cacert capath cert-type clobber compressed" \
    " compressed-ssh config connect-timeout continue-at cookie cookie-jar create-dirs create-file-mode crlf data" \
    " data-ascii data-binary data-raw data-urlencode delegation digest disable disable-eprt disable-epsv" \
    " disallow-username-in-url dump-header egd-file etag-compare etag-save expect100-timeout fail fail-early" \
    " fail-with-body false-start follow form form-escape form-string get globoff happy-eyeballs-timeout-ms head" \
    " header help http0.9 http1.0 http1.1 http2 ignore-content-length include insecure ipv4 json" \
    " junk-session-cookies keepalive keepalive-cnt keepalive-time key key-type limit-rate list-only location" \
    " location-trusted manual max-filesize max-redirs max-time negotiate netrc netrc-file netrc-optional" \
    " alpn npn oauth2-bearer out-null output output-dir parallel parallel-immediate parallel-max" \
    " parallel-max-host pass path-as-is post301 post302 post303 progress-bar progress-meter proto proto-default" \
    " proto-redir random-file range rate raw referer remote-header-name remote-name remote-name-all remote-time" \
    " remove-on-error request retry retry-all-errors retry-connrefused retry-delay retry-max-time service-name" \
    " sessionid show-error show-headers silent skip-existing speed-limit speed-time ssl ssl-allow-beast" \
    " ssl-no-revoke ssl-reqd ssl-revoke-best-effort ssl-sessions stderr styled-output suppress-connect-headers" \
    " tcp-fastopen tcp-nodelay time-cond tls-earlydata tlsv1 tlsv1.0 tlsv1.1 tlsv1.2 tr-encoding trace" \
    " trace-ascii trace-config trace-ids trace-time upload-file url-query use-ascii user user-agent variable" \
    " verbose version write-out"
  OTHER_PROTOCOLS = "^(t?ftp-|mail-|sasl-|telnet-|ipfs-|hostpub|knownhosts|krb|login-options|pubkey|quote)"
  # These ask something of a TLS connection, and so matter only where there may be one.
  TLS_DEMANDS = "cert cert-status crlfile ech engine pinnedpubkey ssl-auto-client-cert tls-max tlsauthtype" \
    " tlspassword tlsuser tlsv1.3"
  # Installers pass these to rule out weak ciphers, which the proxy does not offer either.
  TLS_PREFERENCES = "ciphers curves sigalgs tls13-ciphers"
  # These would take a respelled URL to someone other than the proxy.
  OWN_PROXY = "^(proxy|preproxy|noproxy|socks)"
  # These would turn a respelled URL back into https, or speak what the proxy does not.
  DIRECT_ONLY = "hsts http2-prior-knowledge http3 http3-only"
  # The wrapper reads the values of these, which it cannot do once they hold a --variable.
  READ = "cacert config cookie cookie-jar proto proto-default proto-redir"
  # The first of these is for the first URL, the second for the second, and so on.
  OUTPUTS = "output remote-name out-null"

  learn_options()
  if (ARGV[1] !~ /^(-q|--disable$)/) read_curlrc()
  for (at = 1; at < ARGC; at++) {
    if (are_options_over || ARGV[at] !~ /^-./) add_url("url", ARGV[at])
    else if (ARGV[at] == "--") are_options_over = 1
    else at += read_option(ARGV[at], ARGV[at + 1], at + 1 < ARGC)
  }
  if (!lacks_value) end_operation()
  if (has_cookies && has_direct && has_proxied) refuse_mixed_routes()

  if (lacks_value || !(has_direct || has_proxied || has_config)) print_command("\"$tool\" \"$@\"")
  else {
    print "export http_proxy=" quoted(PROXY) " https_proxy=" quoted(PROXY) "; config=" quoted(config)
    # What came from a file may be secret, and so stays off the command line.
    print_command("\"$tool\" -q" (has_config ? " -K /dev/fd/9 9<<END\n$config\nEND" : words))
  }
  exit
}

# Only this very curl knows which of its options take a value, and a value must never be taken for a URL.
function learn_options(    command, line, field, at, name) {
  command = "\"$REAL_CURL\" -q --help all </dev/null"
  while ((command | getline line) > 0) {
    split(line, field, " ")
    at = field[1] ~ /^-.,$/ ? 2 : 1
    if (field[at] !~ /^--/) continue
    name = substr(field[at], 3)
    TAKES_VALUE[name] = field[at + 1] ~ /^[<[]/ || name == "haproxy-clientip"
    if (name == "url") reads_url_files = field[at + 1] ~ /file/
    if (at == 2) LONG_NAME[substr(field[1], 2, 1)] = name
  }
  close(command)
}

# Older releases accept any prefix that only one option has. Returns "" for an option that curl does not list.
function full_name(name,    known, found) {
  if (name in TAKES_VALUE || has_word(SAFE, name)) return name
  for (known in TAKES_VALUE) if (index(known, name) == 1) found = found == "" ? known : " "
  return found == " " ? "" : found
}

# Reads one word, such as --data or -sSLo. Returns 1 if it took `following` as a value.
function read_option(word, following, has_following,    name, at, letter) {
  if (word ~ /^--/) {
    at = index(word, "=")
    name = at ? substr(word, 3, at - 3) : substr(word, 3)
    sub(/^expand-/, "", name)
    name = name ~ /^no-/ || full_name(name) == "" ? name : full_name(name)
    if (!takes_value(name)) return add_option(word, name)
    if (!at) return add_valued(word, name, following, has_following)
    add_valued(substr(word, 1, at - 1), name, substr(word, at + 1), 1)
    return 0
  }
  for (at = 2; at <= length(word); at++) {
    letter = substr(word, at, 1)
    name = LONG_NAME[letter]
    if (!takes_value(name)) add_option("-" letter, name)
    else if (at == length(word)) return add_valued("-" letter, name, following, has_following)
    else {
      add_valued("-" letter, name, substr(word, at + 1), 1)
      break
    }
  }
  return 0
}

function takes_value(name) {
  return name in TAKES_VALUE && TAKES_VALUE[name]
}

function add_option(word, name) {
  if (name == "next") end_operation()
  else {
    option_word[++options] = word
    if (name ~ /^(no-)?(location|follow)/) follows = name !~ /^no-/
    sub(/^no-/, "", name)
    option_name[options] = name
  }
  return 0
}

function add_valued(word, name, value, has_value) {
  if (!has_value) lacks_value = 1
  else if (name == "url") add_url(word ~ /^--expand-/ ? "expand-url" : "url", value)
  else if (word ~ /^--expand-/ && has_word(READ, name) && index(value, "{{"))
    fail("a variable hides the value of " word " from the wrapper for curl. Let the shell expand it.")
  else if (name != "config" || !read_config(value, 0)) {
    add_option(word, name)
    option_value[options] = value
    if (name == "proto-default") default_scheme = value
    if (name ~ /unix-socket$/) is_local = 1
    if (name ~ /^proto(-redir)?$/ && !allows(value, "http")) forbids_http = 1
    if (name == "proto" && !allows(value, "https")) forbids_https = 1
    if (name == "cookie-jar" || name == "cookie" && !index(value, "=")) has_cookies = 1
    if (name == "referer") makes_referer = value ~ /;auto$/
  }
  return 1
}

function add_url(name, url) {
  if (name == "expand-url" && url ~ /^(@.*|([^\/]*:\/+)?[^\/?#]*)[{][{]/)
    fail("a variable hides the scheme or the host of --expand-url from the wrapper for curl. Let the shell expand it.")
  if (reads_url_files && url ~ /^@/) return read_url_file(substr(url, 2))
  url_name[++urls] = name
  url_text[urls] = url
}

# curl saves each URL of such a file under its remote name, and reads no pattern in it.
function read_url_file(file,    lines, count, i) {
  if ((count = read_lines(file, lines)) < 0) fail("cannot read the URLs in " file ".", 26)
  has_config = 1
  for (i = 1; i <= count; i++) {
    if (trimmed(lines[i]) ~ /^(#|$)/) continue
    url_name[++urls] = "url"
    url_text[urls] = trimmed(lines[i])
    listed_urls++
  }
}

function read_curlrc() {
  return read_config_in("CURL_HOME", ".curlrc") || read_config_in("XDG_CONFIG_HOME", "curlrc") ||
    read_config_in("XDG_CONFIG_HOME", ".curlrc") || read_config_in("HOME", ".curlrc") ||
    read_config_in("CURL_HOME", ".config/curlrc") || read_config_in("HOME", ".config/curlrc")
}

function read_config_in(variable, name) {
  return ENVIRON[variable] != "" && read_config(ENVIRON[variable] "/" name, 1)
}

# Returns 0 if the file cannot be read. curl passes over an unknown option in .curlrc, hence `is_lenient`.
function read_config(file, is_lenient,    lines, count, i, line, word, name) {
  if (file in is_open || (count = read_lines(file, lines)) < 0) return 0
  has_config = is_open[file] = 1
  for (i = 1; i <= count; i++) {
    line = trimmed(lines[i])
    if (line ~ /^[#\/*]/ || !match(line, line ~ /^-/ ? "^[^ \t]+" : "^[^ \t=:]+")) continue
    word = (line ~ /^-/ ? "" : "--") substr(line, 1, RLENGTH)
    line = substr(line, RLENGTH + 1)
    sub(lines[i] ~ /^[ \t]*-/ ? "^[ \t]+" : "^[ \t=:]+", "", line)
    name = word
    sub(/^--(no-|expand-)?/, "", name)
    if (is_lenient && word ~ /^--/ && full_name(name) full_name("no-" name) == "") continue
    read_option(word, config_value(line), 1)
  }
  delete is_open[file]
  return 1
}

function config_value(text,    value, letter, escape) {
  if (text !~ /^"/) {
    sub(/[ \t].*/, "", text)
    return text
  }
  for (text = substr(text, 2); match(text, /["\\]/); text = substr(text, RSTART + 2)) {
    value = value substr(text, 1, RSTART - 1)
    if (substr(text, RSTART, 1) == "\"") return value
    letter = substr(text, RSTART + 1, 1)
    escape = letter == "" ? 0 : index("tnrv", letter)
    value = value (escape ? substr("\t\n\r\v", escape, 1) : letter)
  }
  return value text
}

# An operation is what lies between two --next. URLs that take different routes need an operation each.
function end_operation(    i, url, first) {
  if (listed_urls && listed_urls < urls) fail("the wrapper for curl cannot mix --url @FILE with other URLs. Use --next.")
  for (i = 1; i <= urls; i++) {
    url = url_text[i]
    if (default_scheme != "" && url !~ /^[^\/]*:\//) url = url_text[i] = default_scheme "://" url
    route[i] = is_local || forbids_https && tolower(url) ~ /^https:/ ? "other" : route_of(url, forbids_http)
  }
  for (first = i = 1; i <= urls; i++) {
    if (i < urls && route[i + 1] == route[first]) continue
    write_operation(first, i, route[first])
    first = i + 1
  }
  if (!urls && options) write_operation(1, 0, "other")
  urls = listed_urls = options = follows = makes_referer = forbids_http = forbids_https = is_local = 0
  default_scheme = ""
  split("", option_value)
}

function write_operation(first, last, way,    i, name, slot, slots, direct_hosts, tls) {
  if (operations++) write("--next")
  if (listed_urls) write("--remote-name-all")
  if (listed_urls) write("--globoff")
  if (is_through_proxy(way)) tls = tls_header(url_text, first, last, way)
  for (i = 1; i <= options; i++) {
    name = option_name[i]
    if (way != "other" && (name ~ OWN_PROXY || way != "direct" && has_word(DIRECT_ONLY, name))) continue
    if (has_word(OUTPUTS, name) || name == "upload-file") {
      slot = ++slots[name == "upload-file"]
      if (slot < first || slot > last && last < urls) continue
    }
    if (is_through_proxy(way)) check_option(i, url_text[first], tls != "" || follows)
    if (!(i in option_value)) write(option_word[i])
    else write(option_word[i], is_through_proxy(way) ? proxied_value(i, first, last, way) : option_value[i], 1)
  }
  for (i = first; i <= last; i++) {
    write("--" url_name[i], respelled(url_text[i], way), 1)
    if (way == "direct") direct_hosts = bypass_list(url_text[i], direct_hosts)
  }
  if (way == "other") return
  # Empty for what goes to the proxy, so that no redirect leaves it with a respelled URL.
  write("--noproxy", direct_hosts, 1)
  if (way == "direct") {
    has_direct = 1
    return write("--proxy", NO_WAY_OUT, 1)
  }
  has_proxied = 1
  write("--proxy-header", "Goodguest-Shim: " (follows ? "http" : "https") "-locations" \
    (has_cookies ? ", cookies" : "") (makes_referer ? ", referer" : ""), 1)
  if (tls == "") return
  require_goodguest(7)
  write("--proxy-header", tls, 1)
}

function check_option(i, url, may_use_tls,    name) {
  name = option_name[i]
  # A flag that is switched off asks for nothing, and curl itself reports an option that it does not have.
  if (option_word[i] ~ /^--no-/ || !(name in TAKES_VALUE) || name ~ OTHER_PROTOCOLS) return
  if (has_word(TLS_PREFERENCES, name)) {
    if (may_use_tls) warn("the proxy makes the TLS connection, with its own choice in place of --" name ".")
  } else if (has_word(TLS_DEMANDS, name) ? may_use_tls : !has_word(SAFE, name)) refuse_setting("--" name, url)
  if (name == "cacert" && may_use_tls) refuse_private_authority("--cacert", option_value[i], url)
}

function proxied_value(i, first, last, way,    name, value) {
  name = option_name[i]
  value = option_value[i]
  if (name == "cookie" && value ~ /^[^=]+$/) return jar_to_read(value)
  if (name == "cookie-jar") return jar_to_write(value)
  if (name == "write-out") return real_write_out(value, first == last && url_name[first] == "url" ? url_text[first] : "")
  # The header keeps every redirect on TLS, which is all that --proto =https asks for.
  if (name ~ /^proto(-redir)?$/ && way == "tls-only" && allows(value, "https")) return value ",+http"
  return value
}

# A format for --write-out that shows the real URLs, which the proxy gives in headers. `url` is the only one, if known.
function real_write_out(format, url,    lines, count, i, done, word) {
  if (format ~ /^@/ && (count = read_lines(substr(format, 2), lines)) >= 0)
    for (format = ""; i++ < count; sub(/\r$/, "", format)) format = format lines[i]
  if (url ~ /[][{}\\%]/) url = ""
  while (match(format, /%(%|[{][^}]*[}])/)) {
    done = done substr(format, 1, RSTART - 1)
    word = substr(format, RSTART, RLENGTH)
    format = substr(format, RSTART + RLENGTH)
    done = done real_variable(word, url)
  }
  return done format
}

function real_variable(word, url,    is_first_url, field) {
  is_first_url = word == "%{url}" || word == "%{url_effective}" && !follows
  if (is_first_url && url != "") return url
  if (word == "%{redirect_url}") field = "location"
  if (word == "%{url_effective}" || word == "%{url}" && !follows) field = "url"
  # %header{} came with --rate, in curl 7.84.
  if (field != "" && "rate" in TAKES_VALUE) return "%header{goodguest-" field "}"
  if (field != "" || word ~ /^%[{](url|urle?\.(scheme|port)|scheme|referer|json|(num_)?certs)[}]$/)
    fail(word " in --write-out would describe the request to the proxy, so nothing was sent. Leave it out, or use --direct.")
  return word
}

# Whether a list in the syntax of --proto lets curl use `scheme`.
function allows(list, scheme,    entries, count, i, is_allowed) {
  is_allowed = 1
  count = split(tolower(list), entries, ",")
  for (i = 1; i <= count; i++) {
    if (entries[i] ~ "^[+=]?(" scheme "|all)$") is_allowed = 1
    else if (entries[i] ~ "^(=|-(" scheme "|all)$)") is_allowed = 0
  }
  return is_allowed
}

# Adds an option to both forms of the command: `words` for the shell, and `config` for curl's --config.
function write(word, value, has_value) {
  words = words " " quoted(word) (has_value ? " " quoted(value) : "")
  gsub(/["\\]/, "\\\\&", value)
  gsub(/\n/, "\\n", value)
  gsub(/\r/, "\\r", value)
  config = config word (has_value ? " \"" value "\"" : "") "\n"
}
