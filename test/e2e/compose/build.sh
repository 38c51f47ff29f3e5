#!/usr/bin/env bash
# Lays out the files of tickscale's image.
set -euo pipefail
source "$(dirname "$0")/../../../scripts/lib.sh"
"$ROOT/scripts/image-root.sh"
