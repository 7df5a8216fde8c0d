# A tool neither keeps nor sends a Secure cookie for a respelled URL. So it works on private copies of its cookie jars,
# in which such a cookie is masked as an ordinary one. The proxy masks and unmasks them on the way, and sends them
# over TLS only. save_jar in wrapper.sh unmasks what the tool writes.

# The copy that the tool should read in place of `file`.
function jar_to_read(file,    lines, count, i, copy) {
  if ((count = read_lines(file, lines)) <= 0) return file
  copy = new_jar()
  for (i = 1; i <= count; i++) print masked(lines[i]) > copy
  close(copy)
  return copy
}

# The copy that the tool should write in place of `file`. `copy` is the one that it reads, if they must be one.
function jar_to_write(file, copy) {
  if (!(file in jar_copy)) {
    jar_copy[file] = copy == "" || copy == file ? new_jar() : copy
    saving = saving "; save_jar " quoted(jar_copy[file]) " " quoted(file)
  }
  return jar_copy[file]
}

function new_jar() {
  if (!jars && ("mktemp -d" | getline jar_folder) <= 0) fail("cookies need a temporary folder, and none can be made.")
  return jar_folder "/" ++jars
}

# Prints `command`, which starts with "$tool". The tool takes the wrapper's place unless there are jars to see to.
function print_command(command) {
  if (!jars) print "exec " command
  else print "run_to_end " command "\nstatus=$?" saving "; rm -rf " quoted(jar_folder) "; exit $status"
}

# A line has the domain, its flag, the path, Secure, the expiry, the name and the value; or it is a Set-Cookie header.
function masked(line,    field) {
  if (tolower(line) ~ /^set-cookie:/ && match(tolower(line), /;[ \t]*secure[ \t\r]*(;|$)/)) {
    line = substr(line, 1, RSTART) substr(line, RSTART + RLENGTH)
    sub(/^[^:]*:[ \t]*__/, "Set-Cookie: ~__", line)
    sub(/=[ \t]*/, "=~secure~", line)
  } else if (split(line, field, "\t") >= 6 && toupper(field[4]) == "TRUE") {
    sub(/^__/, "~__", field[6])
    line = field[1] "\t" field[2] "\t" field[3] "\tFALSE\t" field[5] "\t" field[6] "\t~secure~" field[7]
  }
  return line
}

# A direct host would be sent the masked cookies.
function refuse_mixed_routes() {
  fail("one command cannot share its cookies between a --direct host and the proxy. Fetch those URLs separately.")
}
