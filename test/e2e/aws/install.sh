#!/usr/bin/env bash
# Installs moto, Ray, a Docker engine, and the programs that a worker's user data calls.
set -euo pipefail
source "$(dirname "$0")/../../../scripts/lib.sh"
bash "$ROOT/test/internal/raytest/install.sh"
# The same Python as Ray's, so that Ray's own EC2 code can borrow boto3 from here.
conda_install moto python=3.11 moto=5.1.22 flask flask-cors
apt_install curl docker.io
