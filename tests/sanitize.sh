#!/usr/bin/env bash
# Builds with ASan and UBSan in build/sanitized, and runs the host code's tests. It needs the
# Python environment that tests/run.sh leaves.
#
#   tests/sanitize.sh fuzz [SECONDS]    instead runs each fuzzer for so long: 600 by default
set -euo pipefail
cd "$(dirname "$0")/.."
build=build/sanitized

deploy/install-deps.sh build test sanitize
CC=clang-14 CXX=clang++-14 cmake -S . -B $build -G Ninja -DROOFTUNE_SANITIZE=ON
export UBSAN_OPTIONS=print_stacktrace=1

if [[ ${1:-} == fuzz ]]; then
  cmake --build $build --parallel "$(nproc)" --target {problem,npy,import,request}_fuzz
  mkdir -p $build/corpus/{problem,npy,import,request}
  printf '%s\n' problem request npy import | xargs -P "$(nproc)" -I NAME env \
    $build/bin/NAME_fuzz -max_total_time="${2:-600}" -timeout=10 -verbosity=0 -print_funcs=0 \
    -print_final_stats=1 -artifact_prefix=$build/NAME- $build/corpus/NAME tests/fuzz/seeds/NAME
  exit
fi

cmake --build $build --parallel "$(nproc)"
# A report from any process fails the run, whether or not a test sees that process end.
reports=$PWD/$build/reports
rm -rf "$reports" && mkdir "$reports"
trap 'if grep -rq SUMMARY "$reports"; then cat "$reports"/* && exit 1; fi' EXIT
UBSAN_OPTIONS+=:log_path=$reports/pid
# A candidate's crash must kill its worker by the signal. PoCL and c-ares never free all.
export ASAN_OPTIONS=handle_segv=0:log_path=$reports/pid
export LSAN_OPTIONS=suppressions=$PWD/tests/support/library_leaks.txt:print_suppressions=0
ctest --test-dir $build --output-on-failure --parallel "$(nproc)" --exclude-regex _simulated
# These measure the daemon's memory, link against its libraries, or run no code of ours.
ROOFTUNE_BIN_DIR=$build/bin build/venv/bin/pytest \
  --ignore=tests/e2e/test_{bench,soak,packages,deployment}.py
