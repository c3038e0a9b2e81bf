# shellcheck shell=bash
# Sourced by the other scripts, which then run from the project's root.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# Downloads that outlive a build folder.
cache=${XDG_CACHE_HOME:-$HOME/.cache}/ringway
mkdir -p "$cache"
PATH=$PATH:$cache/cuda/bin
export CCACHE_SLOPPINESS=pch_defines,time_macros # Else it caches nothing with precompiled headers.
package_python=$cache/package/bin/python

as_root() {
  if [[ $EUID == 0 ]]; then "$@"; else sudo "$@"; fi
}

usage_error() {
  echo "usage: $1" >&2
  exit 2
}

# configure PRESET [CMAKE OPTION...]
configure() {
  local ccache python=(-DRINGWAY_PYTHON=OFF)
  # A sanitized module would need a sanitized interpreter.
  if [[ $1 == release ]] && "$package_python" -c 'import nanobind' 2>/dev/null; then
    python=(-DRINGWAY_PYTHON=ON -DPython_EXECUTABLE="$package_python")
  fi
  ccache=$(command -v ccache || true)
  CMAKE_CXX_COMPILER_LAUNCHER=$ccache CMAKE_CUDA_COMPILER_LAUNCHER=$ccache \
    cmake --preset "$@" "${python[@]}" >/dev/null
}

# build PRESET [TARGET...]
build() {
  configure "$1"
  ninja -C "build/$1" -j "$(nproc)" "${@:2}" >&2
}
