#!/usr/bin/env bash
set -euo pipefail
source "$(dirname "$0")/../../../scripts/lib.sh"
apt_install jq
conda_install api grpcurl=1.9.3
