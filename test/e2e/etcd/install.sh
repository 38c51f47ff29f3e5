#!/usr/bin/env bash
set -euo pipefail
source "$(dirname "$0")/../../../scripts/lib.sh"
conda_install etcd etcd=3.4.16
