#!/usr/bin/env bash
set -euo pipefail
source "$(dirname "$0")/../../../scripts/lib.sh"
bash "$ROOT/test/internal/raytest/install.sh" 2.39 2.52
conda_install redis redis-server
