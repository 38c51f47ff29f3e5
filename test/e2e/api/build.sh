#!/usr/bin/env bash
# Builds the example here, since the suite itself cannot fetch modules.
set -euo pipefail
source "$(dirname "$0")/../../../scripts/lib.sh"
go build -C "$ROOT" -o "$TOOLS/api/bin/jobqueue" ./examples/jobqueue
