#!/usr/bin/env bash
# Packs a finished build, for a host where nothing can be installed: the programs and their
# libraries, the Python client, the tests, and the benchmark with CLBlast.
#
#   deploy/bundle.sh [ARCHIVE]       by default build/rooftune-bundle.tar.gz
#
# On the host: tar xf rooftune-bundle.tar.gz && source rooftune/env.sh
# It needs an OpenCL driver, and glibc and libstdc++ no older than those of this machine.
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
programs=${ROOFTUNE_BIN_DIR:-$root/build/bin}
archive=${1:-$programs/../rooftune-bundle.tar.gz}
if [[ ! -x $programs/rooftuned ]]; then
  echo "bundle.sh: $programs has no rooftuned: build first, or set ROOFTUNE_BIN_DIR" >&2
  exit 1
fi

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
bundle=$scratch/rooftune
mkdir -p "$bundle"/{bin,lib,peers,icd}

# copy_libraries FOLDER FILE... copies what the files load, except the C and C++ runtimes.
copy_libraries() {
  ldd "${@:2}" | awk '$2 == "=>" { print $3 }' | sort -u |
    grep -vE '/lib(c|m|dl|rt|pthread|stdc\+\+|gcc_s)\.so' | xargs cp -L -t "$1"
}

strip_into() {
  strip -o "$1/$(basename "$2")" "$2"
}

# An RPATH, unlike LD_LIBRARY_PATH, keeps these libraries away from the host's Python.
for program in "$programs"/*; do
  strip_into "$bundle/bin" "$program"
done
copy_libraries "$bundle/lib" "$bundle"/bin/*
# shellcheck disable=SC2016 # $ORIGIN is for the loader.
patchelf --force-rpath --set-rpath '$ORIGIN/../lib' "$bundle"/bin/*

clblast=$(c++ -print-file-name=libclblast.so.1)
strip_into "$bundle/peers" "$clblast"
copy_libraries "$bundle/peers" "$clblast"
echo libnvidia-opencl.so.1 >"$bundle/icd/nvidia.icd"

tar -C "$root" -c --exclude=__pycache__ --exclude='*.cc' --exclude='*.h' --exclude=CMakeLists.txt \
  LICENSE pyproject.toml client/python docs examples tests | tar -C "$bundle" -x
cp "$root/deploy/bundle-env.sh" "$bundle/env.sh"

tar -C "$scratch" -czf "$archive" rooftune
du -h "$(realpath "$archive")"
