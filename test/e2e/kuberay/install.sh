#!/usr/bin/env bash
# Installs Ray, a Kubernetes control plane, and the KubeRay operator with its CRDs.
set -euo pipefail
source "$(dirname "$0")/../../../scripts/lib.sh"
bash "$ROOT/test/internal/raytest/install.sh"
conda_install ray-libraries python=3.11 ray-default=2.54.0 fastapi uvicorn watchfiles # for Serve
conda_install kubernetes kubernetes-server=1.34 kubernetes-client=1.34 etcd

operator=github.com/ray-project/kuberay/ray-operator@v1.7.0
prefix=$TOOLS/kuberay
if [[ $(cat "$prefix/version" 2>/dev/null) != "$operator" ]]; then
	echo "building $operator" >&2
	export GOWORK=off
	mkdir -p "$prefix/crds"
	cd / # outside our module, whose go.mod must stay free of it
	GOBIN=$prefix/bin go install "$operator"
	install -m 644 "$(go env GOMODCACHE)/$operator"/config/crd/bases/*.yaml "$prefix/crds"
	echo "$operator" >"$prefix/version"
fi
