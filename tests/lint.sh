#!/usr/bin/env bash
# Runs the formatters' and linters' checks. It needs the build that tests/run.sh leaves.
set -euo pipefail
cd "$(dirname "$0")/.."

deploy/install-deps.sh lint
git ls-files -z '*.cc' '*.h' '*.cl' '*.proto' | xargs -0 clang-format --dry-run --Werror
git ls-files -z '*.sh' .ci/run | xargs -0 shellcheck
build/venv/bin/ruff format --check --quiet
build/venv/bin/ruff check --quiet
build/venv/bin/mypy

# Most of clang-tidy's time goes into the libraries' headers, so it reads each target as one file.
cmake -S . -B build/tidy -G Ninja --log-level=WARNING -DROOFTUNE_GENERATED_DIR="$PWD/build/generated" \
  -DCMAKE_UNITY_BUILD=ON -DCMAKE_UNITY_BUILD_BATCH_SIZE=0
find build/tidy -name 'unity_*.cxx' -not -path '*/tidy/proto/*' -print0 |
  xargs -0 -n 1 -P "$(nproc)" clang-tidy --quiet -p build/tidy
