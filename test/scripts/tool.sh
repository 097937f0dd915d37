#!/usr/bin/env bash
# Prints the directory that holds a development tool, installing it if need be.
#   tool.sh kubernetes [VERSION]   kube-apiserver, etcd, kubectl, kube-controller-manager
#   tool.sh golangci-lint
set -euo pipefail

wanted_version=${2:-}
kubernetes_version=${wanted_version:-1.34.3}
golangci_version=2.12.2
setup_envtest_version=v0.25.3
cache=${XDG_CACHE_HOME:-$HOME/.cache}/fedsync

fail() {
  echo "$0: $*" >&2
  exit 1
}

# from_conda PREFIX PROGRAM PACKAGE...
from_conda() {
  local prefix=$1 program=$2
  shift 2
  if [ ! -x "$prefix/bin/$program" ]; then
    command -v micromamba >/dev/null || return 1
    echo "Installing $* in $prefix" >&2
    micromamba create -y -q -p "$prefix" -c conda-forge "$@" >&2 || return 1
  fi
  echo "$prefix/bin"
}

kubernetes() {
  if [ -n "${KUBEBUILDER_ASSETS:-}" ] && [ -z "$wanted_version" ]; then
    for program in kube-apiserver etcd kubectl; do
      [ -x "$KUBEBUILDER_ASSETS/$program" ] || fail "KUBEBUILDER_ASSETS=$KUBEBUILDER_ASSETS has no $program"
    done
    # Tests run in their own folders.
    (cd "$KUBEBUILDER_ASSETS" && pwd)
    return
  fi
  from_conda "$cache/kubernetes-$kubernetes_version" kube-apiserver \
    "kubernetes-server=$kubernetes_version" "kubernetes-client=$kubernetes_version" etcd ||
    go run "sigs.k8s.io/controller-runtime/tools/setup-envtest@$setup_envtest_version" \
      use "${kubernetes_version%.*}.x" --bin-dir "$cache/envtest" -p path ||
    fail "found no API server to test on. Set KUBEBUILDER_ASSETS to a directory with" \
      "kube-apiserver, etcd and kubectl, or install micromamba, or let setup-envtest reach GitHub."
}

golangci_lint() {
  local prefix=$cache/golangci-lint-$golangci_version
  from_conda "$prefix" golangci-lint "golangci-lint=$golangci_version" && return
  GOBIN=$prefix/bin go install "github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v$golangci_version" ||
    fail "could not install golangci-lint, with micromamba or with go install"
  echo "$prefix/bin"
}

case ${1:-} in
kubernetes)
  assets=$(kubernetes)
  [ -x "$assets/kube-controller-manager" ] ||
    echo "$0: there is no kube-controller-manager, so the tests that need Kubernetes' own controllers are skipped" >&2
  echo "$assets"
  ;;
golangci-lint) golangci_lint ;;
*) fail "usage: tool.sh kubernetes [VERSION] | golangci-lint" ;;
esac
