#!/usr/bin/env bash
set -euo pipefail
source "$(dirname "$0")/../../../scripts/lib.sh"

command -v prometheus >/dev/null && command -v promtool >/dev/null || apt_install prometheus
command -v chromium >/dev/null || apt_install chromium fonts-dejavu-core
