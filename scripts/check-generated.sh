#!/usr/bin/env bash
# Fails if the committed Go code differs from what buf generates.
set -euo pipefail
source "$(dirname "$0")/lib.sh"
cd "$ROOT"

fresh=$(mktemp -d)
trap 'rm -rf "$fresh"' EXIT
buf generate --output "$fresh"
sums() { (cd "$1" && find pkg internal -name '*.pb.go' | sort | xargs cksum); }
diff <(sums .) <(sums "$fresh") || die "the generated code is out of date; run make generate"
diff docs/api-reference.md "$fresh/docs/api-reference.md" || die "docs/api-reference.md is out of date; run make generate"
