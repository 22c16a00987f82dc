#!/usr/bin/env bash
# The benchmark: see `tests/bench/run.sh --help`. PYTHON names an interpreter that has the client's
# requirements and, for cuBLAS, PyTorch.
set -euo pipefail

root=$(cd "$(dirname "$0")/../.." && pwd)
PYTHONPATH="$root:$root/client/python" exec "${PYTHON:-python3}" -P -m tests.bench "$@"
