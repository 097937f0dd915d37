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
packages=$({ go list ./... && go -C propagate/operator list ./...; } | grep -vE '/(internal|examples|test)(/|$)')
baseline_of() { echo "test/api/$(echo "${1#"$module/"}" | tr / .).export"; }

# apidiff_in runs apidiff in the module of the package that is its first argument.
apidiff_in() {
  local dir=.
  [ "$1" != "$module/propagate/operator" ] || dir=propagate/operator
  (cd "$dir" && "$bin/apidiff" "${@:2}" "$1")
}

# breaks prints each incompatible change since the baselines.
breaks() {
  local baseline package changes
  for baseline in test/api/*.export; do
    package=$module/$(basename "$baseline" .export | tr . /)
    changes=$(apidiff_in "$package" -incompatible "$PWD/$baseline" 2>&1) || changes=${changes:-apidiff failed}
    [ -z "$changes" ] || printf '%s changed incompatibly:\n%s\n' "$package" "$changes"
  done
}

# require_changelog fails unless the changelog has gained each name that broke since the baselines were committed.
require_changelog() {
  local recorded added names name
  recorded=$(git log -1 --format=%H -- test/api)
  added=$(git diff "$recorded" -- CHANGELOG.md | sed -n '/^+[^+]/p')
  # A line is like "- (*Resource).Among: removed". A package that has gone has only its heading.
  names=$(sed -nE 's/^- ([^:]*\.)?([[:alnum:]_]+)[,:].*/\2/p' <<<"$1")
  for name in ${names:-$(sed -nE 's|^.*/([^/]+) changed incompatibly:$|\1|p' <<<"$1")}; do
    grep -qw "$name" <<<"$added" || { echo "Say in CHANGELOG.md what users of $name must do. Then record again." >&2; exit 1; }
  done
}

case ${1:-} in
record)
  changes=$(breaks)
  if [ -n "$changes" ]; then
    echo "$changes"
    require_changelog "$changes"
  fi
  # The old baselines stay until the new ones are whole.
  fresh=$(mktemp -d)
  trap 'rm -rf "$fresh"' EXIT
  for package in $packages; do
    apidiff_in "$package" -w "$fresh/$(basename "$(baseline_of "$package")")"
  done
  rm -f test/api/*.export
  mv "$fresh"/*.export test/api/
  ;;
check)
  status=0
  for package in $packages; do
    [ -f "$(baseline_of "$package")" ] || { echo "$package has no baseline: run make api-baseline"; status=1; }
  done
  changes=$(breaks)
  if [ -n "$changes" ]; then
    printf '%s\nIf users gain by this, add the upgrade step to CHANGELOG.md and run make api-baseline.\n' "$changes"
    status=1
  fi
  exit $status
  ;;
*)
  echo "usage: apidiff.sh check|record" >&2
  exit 2
  ;;
esac
