# shellcheck shell=bash
# Sourced by the other scripts, which then run from the project's root.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# Downloads that outlive a build folder.
cache=${XDG_CACHE_HOME:-$HOME/.cache}/ringway
mkdir -p "$cache"
PATH=$PATH:$cache/cuda/bin

as_root() {
  if [[ $EUID == 0 ]]; then "$@"; else sudo "$@"; fi
}

usage_error() {
  echo "usage: $1" >&2
  exit 2
}

# configure PRESET [CMAKE OPTION...]
configure() {
  local ccache
  ccache=$(command -v ccache || true)
  CMAKE_CXX_COMPILER_LAUNCHER=$ccache CMAKE_CUDA_COMPILER_LAUNCHER=$ccache \
    cmake --preset "$@" >/dev/null
}

# build PRESET [TARGET...]
build() {
  configure "$1"
  ninja -C "build/$1" -j "$(nproc)" "${@:2}" >&2
}
