#!/usr/bin/env bash
# Installs a Docker engine, Compose, and the programs that stand in for images that would have to be pulled.
set -euo pipefail
source "$(dirname "$0")/../../../scripts/lib.sh"

command -v dockerd >/dev/null || apt_install docker.io
apt_install ca-certificates prometheus
conda_install compose docker-compose etcd
