#!/usr/bin/env bash
# Installs the Ray that package raytest runs. A suite's own install.sh calls this.
set -euo pipefail
source "$(dirname "$0")/../../../scripts/lib.sh"
conda_install ray python=3.11 ray-default=2.54.0
