#!/usr/bin/env bash
# Installs the linters and buf into .tools/lint.
set -euo pipefail
source "$(dirname "$0")/lib.sh"

conda_install lint buf=1.66.0 golangci-lint=2.12.2 ruff mypy
