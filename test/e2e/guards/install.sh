#!/usr/bin/env bash
# Installs what the test of shell completion needs.
set -euo pipefail
source "$(dirname "$0")/../../../scripts/lib.sh"

apt_install bash-completion
