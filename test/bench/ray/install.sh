#!/usr/bin/env bash
set -euo pipefail
bash "$(dirname "$0")/../../internal/raytest/install.sh"
