#!/usr/bin/env bash
# Prints the statement coverage of each library package and of all, by the tests
# that need no real server. Fails if that of all is below the minimum.
set -euo pipefail
cd "$(dirname "$0")/../.."

minimum=90
module=$(go list -m)
library=$(go list ./... | grep -vE "^$module/(examples|test)/" | paste -sd ,)
profile=$(mktemp)
trap 'rm -f "$profile"' EXIT

output=$(go test -coverpkg "$library" -coverprofile "$profile" ./... 2>&1) || {
  echo "$output"
  exit 1
}

# A block is in the profile once for each test binary, and is covered if any ran it.
awk -v prefix="$module/" -v minimum=$minimum '
  NR > 1 { statements[$1] = $2; runs[$1] += $3 }
  END {
    for (block in statements) {
      pkg = substr(block, length(prefix) + 1)
      sub(/\/[^\/]*$/, "", pkg)
      total[pkg] += statements[block]
      all += statements[block]
      if (runs[block]) { covered[pkg] += statements[block]; allCovered += statements[block] }
    }
    for (pkg in total) printf "%-32s %5.1f%%\n", pkg, 100 * covered[pkg] / total[pkg] | "sort"
    close("sort")
    printf "%-32s %5.1f%%\n", "all", 100 * allCovered / all
    exit 100 * allCovered / all < minimum
  }' "$profile"
