#!/bin/sh
# Searches the models exhaustively, and then checks that each broken rule is found.
# With `quick`, only the smallest bounds, and one broken rule of each model.
set -eu

models=$(cd "$(dirname "$0")" && pwd)
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
cd "$folder"

# search OPTIMISATION MODEL DEFINITION...
search() {
  level=$1 model=$2
  shift 2
  printf '%s %s: ' "$model" "$*"
  # shellcheck disable=SC2046
  spin $(printf ' -D%s' "$@") -a "$models/$model.pml" >log || { cat log; exit 1; }
  "${CC:-cc}" "-O$level" -w -DSAFETY -DNOREDUCE -DNOFAIR -DMEMLIM=4000 -o pan pan.c
  ./pan -n -w24 -m100000 >log
}

holds() {
  search "$optimisation" "$@"
  if ! grep -q 'errors: 0$' log || grep -Eq 'not completed|too small|MEMLIM' log; then
    cat log
    exit 1
  fi
  echo "holds in all $(awk '/states, stored/ { print $1 }' log) states"
}

fails() {
  search 0 "$@"
  grep -q '^pan:1: assertion violated' log || { echo 'NOT FOUND'; cat log; exit 1; }
  echo 'found faulty'
}

optimisation=0
holds council HOSTS=3 BALLOTS=2 SLOTS=2
holds outcome RANKS=3 OPERATIONS=1
fails council HOSTS=3 BREAK_ANY_HALF
fails outcome RANKS=3 BREAK_FORWARD_NOTHING
[ "${1:-}" != quick ] || exit 0

optimisation=1
holds council HOSTS=3 BALLOTS=3 SLOTS=2
holds council HOSTS=3 BALLOTS=2 SLOTS=3
holds council HOSTS=4 BALLOTS=2 SLOTS=2
holds council HOSTS=4 BALLOTS=3 SLOTS=1
holds outcome RANKS=3 OPERATIONS=3
holds outcome RANKS=4 OPERATIONS=1
for rule in INHERIT_NOTHING PROMISE_TO_A_LAGGARD KEEP_THE_OLD_QUORUM RESTART_AS_THE_SAME_HOST; do
  fails council HOSTS=4 "BREAK_$rule"
done
fails council HOSTS=4 BALLOTS=3 SLOTS=1 BREAK_INHERIT_THE_FIRST
for rule in GO_ON_AFTER_THE_REPORT SKIP_THE_CONFIRMATION CUT_AT_WHAT_ALL_COMPLETED \
  DECIDE_AFRESH_AFTER_A_TAKEOVER; do
  fails outcome RANKS=3 "BREAK_$rule"
done
