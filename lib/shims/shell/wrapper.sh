# Sourced by each wrapper, with $shell set to this folder. Needs only a POSIX shell and awk.

# Sets $found to the first program of this name on PATH that is not a wrapper.
find_program() {
  rest=$PATH:
  while [ -n "$rest" ]; do
    folder=${rest%%:*} rest=${rest#*:}
    found=${folder:-.}/$1
    if [ -f "$found" ] && [ -x "$found" ] && [ ! -f "$folder/../route.awk" ]; then return; fi
  done
  found=
  return 1
}

# Sets $tool to the program that a wrapper stands in front of, or ends as a shell would without one.
require_tool() {
  find_program "$1" || { echo "$1: not found" >&2; exit 127; }
  tool=$found
}

# Has the awk program NAME.awk read the arguments that follow NAME, and runs the shell code that it prints.
run_planned() {
  planner=$shell/$1.awk
  shift
  find_program curl
  real_curl=$found
  find_program wget
  plan=$(
    # mawk fails if stderr is closed.
    true 3>&2 || exec 2>/dev/null
    REAL_CURL=$real_curl REAL_WGET=$found LC_ALL=C \
      awk -f "$shell/route.awk" -f "$shell/cookies.awk" -f "$planner" -- "$@"
  ) || exit
  eval "$plan"
}

# Runs a command as a child, with this shell's input, and ends it if this shell is told to end.
run_to_end() {
  { "$@" <&7 7<&- & } 7<&0
  trap 'kill $!' HUP INT TERM
  # A signal cuts the wait short.
  while wait $!; ended=$?; kill -0 $! 2>/dev/null; do :; done
  return $ended
}

# Writes the cookie jar $1 to the file $2, or to stdout for "-", with the cookies that cookies.awk masks made Secure.
save_jar() {
  [ -f "$1" ] || return
  if [ "$2" != - ]; then save_jar "$1" - >"$2"; return; fi
  LC_ALL=C awk -F '\t' -v OFS='\t' '
    NF == 7 && sub(/^~secure~/, "", $7) { $4 = "TRUE"; sub(/^~__/, "__", $6) }
    NF < 7 || !seen[$0]++' "$1"
}
