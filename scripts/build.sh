#!/usr/bin/env bash
# Builds the static binary of a release into the given file. GOOS, GOARCH and VERSION are honoured.
set -euo pipefail
source "$(dirname "$0")/lib.sh"

[[ ${1:-} == /* ]] || die "usage: $0 /ABSOLUTE/PATH"
CGO_ENABLED=0 GOWORK=off go build -C "$ROOT" -trimpath -ldflags "-s -w -X main.version=$(release_version)" -o "$1" ./cmd/tickscale
