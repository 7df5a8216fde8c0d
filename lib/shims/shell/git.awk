# Given a remote's name and URL, prints the command that runs git's own HTTP helper on the right route.
# The rest of git sees the URL as the user wrote it.

BEGIN {
  name = ARGV[1]
  url = ARGC > 2 ? ARGV[2] : name
  way = route_of(url, 1)
  sent = is_through_proxy(way) ? with_port(url) : url
  # This outranks http.proxy in all its forms.
  set("remote." name ".proxy", way == "direct" ? NO_WAY_OUT : PROXY)
  # Otherwise git tries without the password first, and the proxy logs a refusal.
  set("remote." name ".proxyAuthMethod", "basic")
  if (is_through_proxy(way)) apply_settings()
  if (sent != url) keep_https()

  # These come last, so that they outrank the user's own settings for the https URL.
  if (cookie_jar != "") set("http." sent ".cookieFile", cookie_jar)
  if (is_through_proxy(way)) set("http." sent ".extraHeader", "Goodguest-Shim: http-locations, cookies")

  print "export GIT_CONFIG_PARAMETERS=\"${GIT_CONFIG_PARAMETERS:+$GIT_CONFIG_PARAMETERS }\"" quoted(substr(config, 2))
  # Empty for what goes to the proxy, so that no redirect leaves it with a respelled URL.
  print "export NO_PROXY=" quoted(way == "direct" ? bypass_list(url, "") : "") "; export no_proxy=\"$NO_PROXY\""
  print_command("\"$tool\" " quoted(name) " " quoted(sent))
  exit
}

# An https URL respelled with its port, so that git's settings for the plain site do not apply to it.
function with_port(url,    parts) {
  parse_url(url, parts)
  if (parts["scheme"] != "https") return url
  sub(/:[0-9]*$/, "", parts["address"])
  return "http://" parts["user"] parts["address"] ":" parts["port"] parts["rest"]
}

# Refuses the TLS settings that the proxy cannot keep, and masks the Secure cookies in a cookie file.
function apply_settings(    command, line, setting, jar, parts) {
  # Without its password, which a command line would show.
  parse_url(url, parts)
  command = "git config --get-urlmatch http " quoted(parts["scheme"] "://" parts["address"] parts["rest"]) " </dev/null"
  while ((command | getline line) > 0) if (match(line, / /)) setting[substr(line, 6, RSTART - 6)] = substr(line, RSTART + 1)
  close(command)
  if (setting["sslcert"] ENVIRON["GIT_SSL_CERT"] != "") refuse_setting("a client certificate (http.sslCert)", url)
  if (setting["pinnedpubkey"] != "") refuse_setting("http.pinnedPubkey", url)
  if (setting["sslcainfo"] != "") refuse_private_authority("http.sslCAInfo", home_expanded(setting["sslcainfo"]), url)
  if ((jar = home_expanded(setting["cookiefile"])) != "") {
    cookie_jar = jar_to_read(jar)
    if (tolower(setting["savecookies"]) ~ /^(true|yes|on|1)$/) cookie_jar = jar_to_write(jar, cookie_jar)
  }
}

# Gives the respelled URL the settings and the credentials of the https one.
function keep_https(    command, line, key, parts) {
  command = "git config --get-regexp '^http\\.https://' </dev/null"
  while ((command | getline line) > 0) {
    key = line
    sub(/ .*/, "", key)
    match(key, /\.[^.]*$/)
    key = substr(key, RSTART) " " substr(key, 6, RSTART - 6)
    split(key, parts, " ")
    set("http." with_port(parts[2]) parts[1],
      index(line, " ") ? substr(line, index(line, " ") + 1) : "true")
  }
  close(command)
  # git cannot put the question itself. At port 443, no site would answer a request in the clear.
  parse_url(url, parts)
  if (ENVIRON["REAL_CURL"] ENVIRON["REAL_WGET"] != "") require_goodguest()
  else if (parts["port"] != 443) fail("git needs curl or wget beside it for an https remote on another port than 443.")
  # For every host, so that the credentials for https never follow a redirect to plain HTTP.
  set("http." sent ".extraHeader", "Goodguest-Tls: required")
  set("credential.helper", "")
  set("credential.helper", "!\"$_GOODGUEST_GIT/git-credential-goodguest\"")
  set("credential." sent ".useHttpPath", "true")
  print "export _GOODGUEST_GIT_CONFIG=\"$GIT_CONFIG_PARAMETERS\" _GOODGUEST_PROXY_HOST=" quoted(PROXY_PARTS["address"])
}

# In the form in which git hands `-c KEY=VALUE` to its children, which unlike a command line is private.
function set(key, value) {
  config = config " " for_git(key) "=" for_git(value)
}

function for_git(text,    pieces, count, i) {
  count = split(text, pieces, "'")
  text = pieces[1]
  for (i = 2; i <= count; i++) text = text "'\\''" pieces[i]
  return "'" text "'"
}
