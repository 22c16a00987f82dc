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
run-clang-tidy -quiet -p build '(?<!\.pb\.cc)$'
