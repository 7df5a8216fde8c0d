# Given a remote's name and URL, prints the command that runs git's own HTTP helper on the right route.
# The rest of git sees the URL as the user wrote it.

BEGIN {
  name = ARGV[1]
  url = ARGC > 2 ? ARGV[2] : name
  way = route_of(url, 0)
  sent = respelled(url, way)
  # This outranks http.proxy in all its forms.
  set("remote." name ".proxy", way == "direct" ? NO_WAY_OUT : PROXY)
  # Otherwise git tries without the password first, and the proxy logs a refusal.
  set("remote." name ".proxyAuthMethod", "basic")
  if (sent != url) keep_https()

  print "export GIT_CONFIG_PARAMETERS=\"${GIT_CONFIG_PARAMETERS:+$GIT_CONFIG_PARAMETERS }\"" quoted(substr(config, 2))
  # Empty for what goes to the proxy, so that no redirect leaves it with a respelled URL.
  print "export NO_PROXY=" quoted(way == "direct" ? bypass_list(url, "") : "") "; export no_proxy=\"$NO_PROXY\""
  print "exec \"$tool\" " quoted(name) " " quoted(sent)
  exit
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
    set("http." respelled(parts[2], parts[2] ~ /^https:\/\/[^\/]*:[0-9]+(\/|$)/ ? "marked" : "proxied") parts[1],
      index(line, " ") ? substr(line, index(line, " ") + 1) : "true")
  }
  close(command)
  # Even at port 443, so that the credentials for https never follow a redirect to plain HTTP.
  set("http." sent ".extraHeader", TLS_HEADER)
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
