# Reads curl's arguments and config files as curl would, and prints the command to run in their place.

BEGIN {
  # These would take a respelled URL to someone other than the proxy.
  REPLACED = "proxy proxy1.0 preproxy socks4 socks4a socks5 socks5-hostname noproxy proxytunnel proxy-user" \
    " proxy-anyauth proxy-digest proxy-negotiate proxy-ntlm"
  # These would turn a respelled URL back into https, or speak what the proxy does not.
  DIRECT_ONLY = "hsts http2-prior-knowledge http3 http3-only"
  # With these, the URL does not say where the request goes.
  UNROUTABLE = "unix-socket abstract-unix-socket connect-to request-target"
  # The first of these is for the first URL, the second for the second, and so on.
  OUTPUTS = "output remote-name no-remote-name out-null"

  learn_options()
  if (ARGV[1] !~ /^(-q|--disable$)/) read_curlrc()
  for (at = 1; at < ARGC; at++) {
    if (are_options_over || ARGV[at] !~ /^-./) add_url("url", ARGV[at])
    else if (ARGV[at] == "--") are_options_over = 1
    else at += read_option(ARGV[at], ARGV[at + 1], at + 1 < ARGC)
  }
  end_operation()

  if (lacks_value || !(is_routed || has_config)) print "exec \"$tool\" \"$@\""
  else {
    print "export http_proxy=" quoted(PROXY) " https_proxy=" quoted(PROXY)
    # What came from a file may be secret, and so stays off the command line.
    if (has_config) print "config=" quoted(config) "\nexec \"$tool\" -q -K /dev/fd/9 9<<END\n$config\nEND"
    else print "exec \"$tool\" -q" words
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
    if (at == 2) LONG_NAME[substr(field[1], 2, 1)] = name
  }
  close(command)
}

# Older releases accept any prefix that only one option has. Returns "" for an option that curl does not list.
function full_name(name,    known, found) {
  if (name in TAKES_VALUE || name == "no-remote-name") return name
  for (known in TAKES_VALUE) if (index(known, name) == 1) found = found == "" ? known : " "
  return found == " " ? "" : found
}

# Reads one word, such as --data or -sSLo. Returns 1 if it took `following` as a value.
function read_option(word, following, has_following,    name, at, letter) {
  if (word ~ /^--/) {
    at = index(word, "=")
    name = at ? substr(word, 3, at - 3) : substr(word, 3)
    sub(/^expand-/, "", name)
    name = full_name(name)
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
    option_name[options] = name
    if (name ~ /^location/) follows = 1
  }
  return 0
}

function add_valued(word, name, value, has_value) {
  if (!has_value) lacks_value = 1
  else if (name == "url") add_url(word ~ /^--expand-/ ? "expand-url" : "url", value)
  else if (name != "config" || !read_config(value, 0)) {
    add_option(word, name)
    option_value[options] = value
    if (name == "proto-default") default_scheme = value
    if (has_word(UNROUTABLE, name)) is_unroutable = 1
    if (name ~ /^proto(-redir)?$/) limits_schemes = 1
    if (name ~ /^(user|oauth2-bearer|cookie)$/ || name == "header" && tolower(value) ~ /^(authorization|cookie|@)/)
      has_credentials = 1
  }
  return 1
}

function add_url(name, url) {
  url_name[++urls] = name
  url_text[urls] = url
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
function end_operation(    i, url, first, prefers_mark) {
  # curl keeps credentials from a redirect to another port, and the proxy leaves :443 out of a Location.
  prefers_mark = limits_schemes || follows && has_credentials
  for (i = 1; i <= urls; i++) {
    url = url_text[i]
    if (default_scheme != "" && url !~ /^[^\/]*:\//) url = url_text[i] = default_scheme "://" url
    route[i] = is_unroutable ? "other" : route_of(url, prefers_mark)
  }
  for (first = i = 1; i <= urls; i++) {
    if (i < urls && route[i + 1] == route[first]) continue
    write_operation(first, i, route[first])
    first = i + 1
  }
  if (!urls && options) write_operation(1, 0, "other")
  urls = options = follows = has_credentials = limits_schemes = is_unroutable = 0
  default_scheme = ""
  split("", option_value)
}

function write_operation(first, last, way,    i, name, slot, slots, direct_hosts) {
  if (operations++) write("--next")
  for (i = 1; i <= options; i++) {
    name = option_name[i]
    if (way != "other" && (has_word(REPLACED, name) || way != "direct" && has_word(DIRECT_ONLY, name))) continue
    if (has_word(OUTPUTS, name) || name == "upload-file") {
      slot = ++slots[name == "upload-file"]
      if (slot < first || slot > last && last < urls) continue
    }
    # The mark keeps every redirect on TLS too, which is all that --proto =https asks for.
    if (way == "marked" && name ~ /^proto(-redir)?$/ && allows_https(option_value[i]))
      write(option_word[i], option_value[i] ",+http", 1)
    else if (i in option_value) write(option_word[i], option_value[i], 1)
    else write(option_word[i])
  }
  for (i = first; i <= last; i++) {
    write("--" url_name[i], respelled(url_text[i], way), 1)
    if (way == "direct") direct_hosts = bypass_list(url_text[i], direct_hosts)
  }
  if (way == "other") return
  is_routed = 1
  # Empty for what goes to the proxy, so that no redirect leaves it with a respelled URL.
  write("--noproxy", direct_hosts, 1)
  if (way == "direct") write("--proxy", NO_WAY_OUT, 1)
  if (way == "marked") write("--proxy-header", TLS_HEADER, 1)
}

function allows_https(list,    entries, count, i, is_allowed) {
  is_allowed = 1
  count = split(tolower(list), entries, ",")
  for (i = 1; i <= count; i++) {
    if (entries[i] ~ /^[+=]?(https|all)$/) is_allowed = 1
    else if (entries[i] ~ /^(=|-(https|all)$)/) is_allowed = 0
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
