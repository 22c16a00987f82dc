#!/usr/bin/env bash
# Runs the host code's tests under sanitizers. It needs the Python environment that tests/run.sh
# leaves.
#
#   tests/sanitize.sh                   both of the next two
#   tests/sanitize.sh address           AddressSanitizer and UndefinedBehaviorSanitizer
#   tests/sanitize.sh thread            ThreadSanitizer, on the tests that use several threads
#   tests/sanitize.sh fuzz [SECONDS]    each fuzzer, for 600 seconds by default
set -euo pipefail
cd "$(dirname "$0")/.."
export PATH=/usr/bin:$PATH

# build PRESET [TARGET...]
build() {
  cmake --preset "$1"
  cmake --build "build/$1" --parallel "$(nproc)" --target "${@:2}"
}

# A report from any process fails the run, whether or not a test sees that process end.
collect_reports() {
  reports=$PWD/build/$1/reports
  rm -rf "$reports" && mkdir "$reports"
  trap 'if grep -rq SUMMARY "$reports"; then cat "$reports"/* && exit 1; fi' EXIT
}

address() {
  build address all
  collect_reports address
  UBSAN_OPTIONS+=:log_path=$reports/pid
  # A candidate's crash must kill its worker by the signal. PoCL and c-ares leak at exit, and so
  # does OpenSSL, on a thread of gRPC's that is still running.
  export ASAN_OPTIONS=handle_segv=0:log_path=$reports/pid
  export LSAN_OPTIONS=suppressions=$PWD/tests/support/library_leaks.txt:print_suppressions=0
  ctest --test-dir build/address --output-on-failure --parallel "$(nproc)" --exclude-regex _simulated
  # These link against the daemon's libraries, or run none of its code.
  ROOFTUNE_BIN_DIR=build/address/bin build/venv/bin/pytest --numprocesses 3 --dist loadfile \
    --ignore=tests/e2e/test_{bench,packages,deployment}.py
}

thread() {
  build thread rooftuned rooftuned-toy rooftune server_test storage_test
  collect_reports thread
  # gRPC and PoCL are not instrumented, so their own accesses cannot be judged.
  export TSAN_OPTIONS=handle_segv=0:ignore_noninstrumented_modules=1:log_path=$reports/pid
  TSAN_OPTIONS+=:suppressions=$PWD/tests/support/tsan/suppressions.txt
  ctest --test-dir build/thread --output-on-failure --tests-regex '^(server|storage)$'
  ROOFTUNE_BIN_DIR=build/thread/bin build/venv/bin/pytest \
    tests/e2e/test_{jobs,tuning,fleet,workspaces,lost_device,observability,soak,usage}.py
}

fuzz() {
  build address {problem,npy,import,request}_fuzz
  mkdir -p build/address/corpus/{problem,npy,import,request}
  printf '%s\n' problem request npy import | xargs -P "$(nproc)" -I NAME env \
    build/address/bin/NAME_fuzz -max_total_time="$1" -timeout=10 -verbosity=0 -print_funcs=0 \
    -print_final_stats=1 -artifact_prefix=build/address/NAME- \
    build/address/corpus/NAME tests/fuzz/seeds/NAME
}

deploy/install-deps.sh build fast test sanitize
export UBSAN_OPTIONS=print_stacktrace=1
# Load PoCL alone. Intel's GPU driver uses RTLD_DEEPBIND, which the sanitizers refuse.
export OCL_ICD_VENDORS=/etc/OpenCL/vendors/pocl.icd
case ${1:-} in
  "") tests/sanitize.sh address && tests/sanitize.sh thread ;;
  address) address ;;
  thread) thread ;;
  fuzz) fuzz "${2:-600}" ;;
  *) echo "usage: $0 [address | thread | fuzz [SECONDS]]" >&2 && exit 2 ;;
esac
