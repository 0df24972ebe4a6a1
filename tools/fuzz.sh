#!/bin/sh
# Builds the fuzz targets, and runs each for so many seconds. Run from the root.
# Usage: fuzz.sh [SECONDS] [TARGET...]. The corpora, logs and findings stay in build/fuzz.
set -eu

all="messages links checkpoints text"
folder=build/fuzz
seconds=300
case ${1:-} in
'' | *[!0-9]*) ;;
*) seconds=$1 && shift ;;
esac
[ $# -gt 0 ] || set -- $all
for target; do
  case " $all " in
  *" $target "*) ;;
  *) echo "There is no fuzz target '$target'. There are: $all" >&2 && exit 2 ;;
  esac
done
# To libFuzzer, no time is no limit.
[ "$seconds" -gt 0 ] || { echo "SECONDS is at least 1." >&2 && exit 2; }

[ -f $folder/build.ninja ] ||
  cmake -S fuzz -B $folder -G Ninja -DCMAKE_CXX_COMPILER=clang++-19 --log-level=WARNING
ninja -j "$(nproc)" -C $folder "$@"

export UBSAN_OPTIONS=print_stacktrace=1
failed=0
for target; do
  corpus=$folder/corpus/$target
  log=$folder/$target.log
  mkdir -p "$corpus"
  echo "Fuzzing $target for $seconds s"
  # No input is over 8 KiB, so none has a reason to take 64 MiB at once, or 10 s.
  if "$folder/$target" --seeds="$corpus" >"$log" 2>&1 &&
    "$folder/$target" -max_total_time="$seconds" -max_len=8192 -malloc_limit_mb=64 -timeout=10 \
      -len_control=100 -artifact_prefix="$folder/$target-" "$corpus" >"$log" 2>&1; then
    grep -aE '^(#[0-9]+.(INITED|DONE)|parser )' "$log"
  else
    grep -av '^#[0-9]' "$log" | tail -n 60
    echo "FAILED: see $log. To run one input again: $folder/$target FILE" >&2
    failed=1
  fi
done
exit $failed
