#!/usr/bin/env bash
# Shows that the tests of the channel comparison catch three faults in its rule on even counts.
set -euo pipefail
cd "$(dirname "$0")/../.."

original=src/channels/comparison.cpp
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
compile() { "${CXX:-c++}" -std=c++20 -Isrc "$@"; }
compile -c tests/channels/comparison_test.cpp -o "$folder/tests.o"

# failures SED-SCRIPT: prints the tests that fail on the comparison as that script leaves it.
failures() {
  sed "$1" "$original" >"$folder/mutant.cpp"
  compile "$folder/mutant.cpp" "$folder/tests.o" -lgtest -lgtest_main -o "$folder/tests" || exit
  { "$folder/tests" || true; } | sed -n 's/^\[  FAILED  \] \(Comparison[^ ]*\)$/\1/p' | xargs
}

failed=$(failures '')
[[ -z $failed ]] || { echo "Without a mutation, these fail: $failed" && exit 1; }
status=0
mutate() {
  failed=$(failures "$2")
  echo "$1: ${failed:+caught by }${failed:-NOT CAUGHT}"
  [[ -n $failed ]] || status=1
}
mutate "rule off" 's/if (is_odd_against_even &&/if (false \&\&/'
mutate "NIC condition dropped" 's/ && candidate.count < limits.nets//'
mutate "< made <=" 's/candidate.count < limits.nets/candidate.count <= limits.nets/'
exit "$status"
