#!/usr/bin/env bash
# Compares the public packages with the baselines in test/api, or records new ones.
#   apidiff.sh check|record
set -euo pipefail
cd "$(dirname "$0")/../.."

apidiff_version=v0.0.0-20261121134650-e1094eeca1b5
module=github.com/fedsync/fedsync
bin=${XDG_CACHE_HOME:-$HOME/.cache}/fedsync/apidiff-$apidiff_version
[ -x "$bin/apidiff" ] || GOBIN=$bin go install "golang.org/x/exp/cmd/apidiff@$apidiff_version"

# Baselines name source files, which must not depend on where the checkout is.
GOFLAGS="$(go env GOFLAGS) -trimpath"
export GOFLAGS

# A package's baseline is its path with dots for slashes.
packages=$(go list ./... | grep -vE '/(internal|examples|test)(/|$)')
baseline_of() { echo "test/api/$(echo "${1#"$module/"}" | tr / .).export"; }

case ${1:-} in
record)
  mkdir -p test/api
  for package in $packages; do
    "$bin/apidiff" -w "$(baseline_of "$package")" "$package"
  done
  ;;
check)
  status=0
  for package in $packages; do
    [ -f "$(baseline_of "$package")" ] || { echo "$package has no baseline: run test/scripts/apidiff.sh record"; status=1; }
  done
  for baseline in test/api/*.export; do
    package=$module/$(basename "$baseline" .export | tr . /)
    changes=$("$bin/apidiff" -incompatible "$baseline" "$package" 2>&1) || status=1
    [ -z "$changes" ] || { printf '%s changed incompatibly:\n%s\n' "$package" "$changes"; status=1; }
  done
  exit $status
  ;;
*)
  echo "usage: apidiff.sh check|record" >&2
  exit 2
  ;;
esac
