# Reads the arguments of GNU Wget 1 as it would, and prints the commands to run in their place.

BEGIN {
  # The options that take the next word as their value. wget's --help does not show them all.
  VALUED = "accept accept-regex append-output base bind-address bind-dns-address body-data body-file" \
    " ca-certificate ca-directory certificate certificate-type ciphers compression config connect-timeout" \
    " crl-file cut-dirs default-page directory-prefix dns-servers dns-timeout domains dot-style egd-file" \
    " exclude-directories exclude-domains execute follow-tags ftp-password ftp-user header hsts-file" \
    " http-passwd http-password http-user ignore-tags include-directories input-file input-metalink level" \
    " limit-rate load-cookies local-encoding max-redirect metalink-index method no output-document output-file" \
    " password pinnedpubkey post-data post-file prefer-family preferred-location private-key private-key-type" \
    " progress proxy-passwd proxy-password proxy-user proxy__compat quota random-file read-timeout referer" \
    " regex-type reject reject-regex rejected-log remote-encoding retry-on-http-error save-cookies" \
    " secure-protocol start-pos timeout tries use-askpass user user-agent wait waitretry warc-dedup warc-file" \
    " warc-header warc-max-size warc-tempdir"
  VALUED_LETTERS = "aABDeiIlnoOPQRtTUwXY"
  split("B base e execute F force-html i input-file m mirror o output-file O output-document" \
    " p page-requisites r recursive", pairs, " ")
  for (at = 1; at in pairs; at += 2) LONG_NAME[pairs[at]] = pairs[at + 1]

  for (at = 1; at < ARGC; at++) {
    if (are_options_over || ARGV[at] !~ /^-./) url[++urls] = ARGV[at]
    else if (ARGV[at] == "--") are_options_over = 1
    else at += read_option(ARGV[at], ARGV[at + 1])
  }
  if (at > ARGC || !(urls || "input-file" in given) || !is_gnu_wget()) print "exec \"$tool\" \"$@\""
  else write_runs()
  exit
}

# BusyBox's wget and Wget2 have other options. This also notes the wgetrc files that wget says it reads.
function is_gnu_wget(    command, line, is_gnu) {
  command = "\"$REAL_WGET\" --version </dev/null 2>/dev/null"
  while ((command | getline line) > 0) {
    if (line ~ /^GNU Wget 1\./) is_gnu = 1
    if (sub(/ \((env|user|system)\)$/, "", line)) settings_files[++settings_count] = trimmed(line)
  }
  close(command)
  return is_gnu
}

# wget accepts any prefix that only one option has.
function full_name(name) {
  if (has_word(VALUED " proxy hsts", name) || !match(" " VALUED, " " name "[^ ]*")) return name
  return substr(VALUED, RSTART, RLENGTH - 1)
}

# Reads one word, such as --header or -qO-. Returns 1 if it took `following` as a value.
function read_option(word, following,    at, letter, name) {
  if (word ~ /^--/) {
    at = index(word, "=")
    name = at ? substr(word, 3, at - 3) : substr(word, 3)
    if (name ~ /^[a-z-]+$/) name = full_name(name)
    if (at) return add_option(name, substr(word, at + 1), quoted(word))
    if (!has_word(VALUED, name)) return add_option(name, "", quoted(word))
    return 1 + add_option(name, following, quoted(word) " " quoted(following))
  }
  for (at = 2; at <= length(word); at++) {
    letter = substr(word, at, 1)
    if (!index(VALUED_LETTERS, letter)) {
      add_option(LONG_NAME[letter], "", quoted("-" letter))
      continue
    }
    if (at < length(word)) following = substr(word, at + 1)
    add_option(LONG_NAME[letter], following, quoted("-" letter) " " quoted(following))
    return at == length(word)
  }
  return 0
}

function add_option(name, value, words,    command) {
  given[name] = value
  note_setting(name == "execute" ? value : name "=" value)
  command = name == "execute" ? tolower(value) : ""
  gsub(/[-_ \t]/, "", command)
  if (name ~ /^proxy-/ || command ~ /^(https?proxy|proxy(user|passwd|password))=/) return 0
  # Each run is given these anew.
  if (!has_word("input-file https-only", name)) options = options " " words
  return 0
}

# Keeps `NAME = VALUE` under the name in lower case with no dashes. A default replaces no value.
function note_setting(line, is_default,    name) {
  name = tolower(substr(line, 1, index(line, "=") - 1))
  gsub(/[-_ \t]/, "", name)
  if (!is_default || !(name in setting)) setting[name] = trimmed(substr(line, index(line, "=") + 1))
}

# wget takes one route for all its URLs, so each stretch of URLs with the same route is a run.
function write_runs(    listed, i, way, first, runs, run) {
  if ("input-file" in given) listed = read_list(given["input-file"])
  for (i = 1; i <= urls; i++) way[i] = route_of(url[i], "https-only" in given)
  # The URLs of a list that only wget can read are not respelled, but those that are http:// still need a route.
  if (!urls) way[1] = "proxied"
  require_proxy()
  read_settings_files()

  for (first = i = 1; i in way; i++) {
    if ((i + 1) in way && way[i + 1] == way[first]) continue
    run[++runs] = command_for(first, i > urls ? 0 : i, way[first], listed)
    exports[runs] = variables
    first = i + 1
  }
  if (runs == 1) {
    print "set --; " exports[1]
    return print_command(run[1])
  }
  if (setting["loadcookies"] setting["savecookies"] != "") refuse_mixed_routes()
  print "status=0; set --"
  if ("output-document" in given && given["output-document"] != "-")
    print "exec >" quoted(given["output-document"]) "; set -- -O -"
  for (i = 1; i <= runs; i++) {
    print exports[i]
    print run[i]
    # As in one run, the lowest status wins, except for 1.
    print "this=$?; [ $this = 0 ] || { [ $status -gt 1 ] && [ $this = 1 -o $status -lt $this ]; } || status=$this"
    if (i == 1 && "output-file" in given) print "set -- \"$@\" -a " quoted(given["output-file"])
  }
  print "exit $status"
}

# Adds the URLs in the file of --input-file to `url`. Returns the index of the first, or 0 if wget must read it.
function read_list(file,    lines, count, i, first) {
  if (file ~ /^[A-Za-z]+:\/\//) remote_list = urls + 1
  if (remote_list) url[++urls] = file
  else if ("force-html" in given || "base" in given || (count = read_lines(file, lines)) < 0)
    options = options " -i " quoted(file)
  else {
    first = urls + 1
    for (i = 1; i <= count; i++) if (trimmed(lines[i]) != "") url[++urls] = trimmed(lines[i])
  }
  return first
}

# The files are in the order in which they outrank each other, and a later line outranks an earlier one.
function read_settings_files(    at, lines, i) {
  settings_files[0] = "config" in given ? given["config"] : ""
  settings_files[++settings_count] = ENVIRON["SYSTEM_WGETRC"]
  for (at = 0; at <= settings_count; at++) {
    if (settings_files[at] == "") continue
    for (i = read_lines(settings_files[at], lines); i > 0; i--) {
      if (tolower(lines[i]) ~ /^[^#=]*proxy/) settings_name_a_proxy = 1
      if (!("no-config" in given)) note_setting(lines[i], 1)
    }
  }
}

# wget follows redirects, so even an http URL may lead to TLS.
function check_settings(url) {
  if (setting["certificate"] != "") refuse_setting("--certificate", url)
  if (setting["pinnedpubkey"] != "") refuse_setting("--pinnedpubkey", url)
  if (setting["crlfile"] != "") refuse_setting("--crl-file", url)
  if (setting["cacertificate"] != "")
    refuse_private_authority("--ca-certificate", home_expanded(setting["cacertificate"]), url)
}

function proxied_options(first, last, way,    tls, is_recursive, own) {
  check_settings(url[first])
  is_recursive = "recursive" in given || "mirror" in given || "page-requisites" in given
  # HSTS would turn a respelled URL back into https.
  own = " --no-hsts --header " quoted("Goodguest-Shim: http-locations, cookies" (is_recursive ? ", referer" : ""))
  if (setting["loadcookies"] != "") own = own " --load-cookies " quoted(jar_to_read(home_expanded(setting["loadcookies"])))
  if (setting["savecookies"] != "") own = own " --save-cookies " quoted(jar_to_write(home_expanded(setting["savecookies"])))
  if ((tls = tls_header(url, first, last, way)) == "") return own
  require_goodguest(4)
  return own " --header " quoted(tls)
}

# Also sets `variables` to the shell code that must come before the command.
function command_for(first, last, way, listed,    i, text, words, list, direct_hosts, own, proxy) {
  for (i = first; i <= last; i++) {
    text = respelled(url[i], way)
    if (listed && i >= listed) list = list text "\n"
    else words = words (i == remote_list ? " -i " quoted(text) : text ~ /^-/ ? " -- " quoted(text) : " " quoted(text))
    if (way == "direct") direct_hosts = bypass_list(url[i], direct_hosts)
  }
  if (listed) own = " -i /dev/fd/8"
  if ("https-only" in given && way != "tls-only") own = own " --https-only"
  if (is_through_proxy(way)) own = own proxied_options(first, last, way)
  # no_proxy is empty for what goes to the proxy, so that no redirect leaves it with a respelled URL.
  own = own " -e use_proxy=on -e no_proxy= -e " quoted("no_proxy=" direct_hosts)
  proxy = way == "direct" ? NO_WAY_OUT : PROXY
  # Any user can read a command line, so the proxy's password is put there only to outrank a wgetrc.
  if (settings_name_a_proxy) own = own " -e \"http_proxy=$http_proxy\" -e \"https_proxy=$http_proxy\""
  variables = "export http_proxy=" quoted(proxy) " https_proxy=" quoted(proxy) "; list=" quoted(list)
  return "\"$tool\"" options own " \"$@\"" words (listed ? " 8<<END\n$list\nEND" : "")
}
