#!/usr/bin/env bash
# Installs what is missing, builds, and runs all tests. With --quick, only those that compile few
# kernels.
set -euo pipefail
cd "$(dirname "$0")/.."

deploy/install-deps.sh build test
[[ -d build/venv ]] || python3 -m venv build/venv
build/venv/bin/pip install --quiet --requirement tests/requirements.txt

cmake -S . -B build -G Ninja -DROOFTUNE_TESTS=ON
cmake --build build --parallel "$(nproc)"

if [[ ${1:-} == --quick ]]; then
  ctest --test-dir build --output-on-failure --tests-regex '^(tensor|core|storage|server)$'
  build/venv/bin/pytest tests/e2e/test_tuning.py
else
  ctest --test-dir build --output-on-failure --parallel "$(nproc)"
  build/venv/bin/pytest
fi
