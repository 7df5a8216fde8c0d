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
    REAL_CURL=$real_curl REAL_WGET=$found LC_ALL=C awk -f "$shell/route.awk" -f "$planner" -- "$@"
  ) || exit
  eval "$plan"
}
